title = "Keeping the HH band (HWANet, Table 5)"
reference = "hwanet-n"
rows = {
    "hwanet-n": dict(name="HWANet", config="hwanet/hwanet-n_nwpu.py"),
    "hwanet-n-hh": dict(name="HWANet with HH", config="ablations/hwanet-n-hh_nwpu.py"),
}
quoted = dict(
    source="HWANet, the text on its Table 5: NWPU VHR-10, in percent.",
    table=[
        ["Variant", "mAP50", "mAP50-95", "Params (M)", "GFLOPs"],
        ["HWANet", "93.1", "61.0", "2.75", "7.9"],
        ["HWANet+(HH)", "90.6", "57.9", "2.81", "8.0"],
    ],
)
