# The suites named dior-r-* follow DIOR-R's leaderboard, which trains on train and val. See docs/benchmark.md.
_base_ = "table7.py"

train_split = "trainval"
scores = ["mAP50", "mAP50_voc07", "mAP50_probiou", "mAP75", "mAP50_95"]
