default_scope = "mmrotate"
default_hooks = dict(
    last=dict(type="msyolo.LastCheckpointHook"),
    # Off. Set `interval`, or `save_best="msyolo/mAP50"`, to keep more than last.pth.
    checkpoint=dict(type="CheckpointHook", interval=-1, save_last=False),
    runtime_info=dict(type="msyolo.RuntimeInfoHook"),
    guard=dict(type="msyolo.GuardHook"),
    progress=dict(type="msyolo.ProgressHook"),
    logger=dict(type="LoggerHook", interval=50),
)
visualizer = dict(type="mmrotate.RotLocalVisualizer", vis_backends=[dict(type="LocalVisBackend")], name="visualizer")
env_cfg = dict(mp_cfg=dict(opencv_num_threads=0), dist_cfg=dict(backend="nccl"))
randomness = dict(seed=0)
