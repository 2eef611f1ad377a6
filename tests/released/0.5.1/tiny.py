# A detector small enough for its checkpoint to be a fixture. The tests give it the shipped bases.
model = dict(
    backbone=dict(
        _delete_=True,
        type="mmdet.ResNet",
        depth=18,
        stem_channels=4,
        base_channels=4,
        num_stages=2,
        strides=(1, 2),
        dilations=(1, 1),
        out_indices=(1,),
        norm_eval=False,
    ),
    neck=dict(_delete_=True, type="mmdet.ChannelMapper", in_channels=[8], out_channels=8),
    bbox_head=dict(in_channels=[8], strides=[8]),
)
