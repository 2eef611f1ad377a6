title = "Attention without the Haar transform (HWANet, Table 7)"
reference = "hwanet-n"
rows = {
    "hwanet-n": dict(name="HWANet", config="hwanet/hwanet-n_nwpu.py"),
    "hwanet-n-no-haar": dict(name="HWANet without Haar in HFDSA", config="ablations/hwanet-n-no-haar_nwpu.py"),
}
quoted = dict(
    source="HWANet, the text on its Table 7: GPU memory in MB for one block, not for the detector, by input size.",
    table=[
        ["Block", "64 x 16 x 16", "64 x 32 x 32"],
        ["SIIM+HFDSA", "0.54", "5.17"],
        ["SIIM+HFDSA (without HW)", "4.3", "65.19"],
    ],
)
