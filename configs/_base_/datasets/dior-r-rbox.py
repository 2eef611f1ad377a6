# For the heads that take rotated rectangles.
_base_ = "dior-r-qbox.py"

_base_.train_dataloader.dataset.pipeline.insert(1, dict(type="ConvertBoxType", box_type_mapping=dict(gt_bboxes="rbox")))
