default_scope = "mmrotate"
default_hooks = dict(
    checkpoint=dict(type="msyolo.LastCheckpointHook"),
    finite_loss=dict(type="msyolo.FiniteLossHook"),
    progress=dict(type="msyolo.ProgressHook"),
    logger=dict(type="LoggerHook", interval=50),
)
env_cfg = dict(cudnn_benchmark=False, mp_cfg=dict(opencv_num_threads=0), dist_cfg=dict(backend="nccl"))
randomness = dict(seed=0)
