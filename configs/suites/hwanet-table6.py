title = "The distance decay (HWANet, Table 6)"
reference = "hwanet-n"
rows = {
    "hwanet-n": dict(name="HWANet", config="hwanet/hwanet-n_nwpu.py"),
    "hwanet-n-no-decay": dict(name="HWANet without decay", config="ablations/hwanet-n-no-decay_nwpu.py"),
}
quoted = dict(
    source="HWANet, the text on its Table 6: NWPU VHR-10, in percent. For HWANet-(D) it gives only the drops.",
    table=[
        ["Variant", "mAP50", "mAP50-95", "GFLOPs"],
        ["HWANet", "93.1", "61.0", "7.9"],
        ["HWANet-(D)", "2.4 lower", "1.5 lower", "7.9"],
    ],
)
