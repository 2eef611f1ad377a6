_base_ = "msyolo-table5.py"

train_split = "trainval"
scores = ["mAP50", "mAP50_voc07", "mAP50_probiou", "mAP50_95", "mAP50_small"]
