_base_ = "msyolo-table6.py"

train_split = "trainval"
scores = ["mAP50", "mAP50_voc07", "mAP50_probiou", "mAP75", "mAP50_95"]
