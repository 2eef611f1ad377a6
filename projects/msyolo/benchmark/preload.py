"""What jobs need, imported quietly. The fork server does it once, so that a job starts in a fraction of a second."""

from msyolo.quiet import quietly

with quietly():
    import matplotlib.backends.backend_agg  # noqa: F401
    import mmdet.datasets
    import mmdet.engine  # noqa: F401
    import mmrotate.datasets
    import mmrotate.evaluation
    import mmrotate.models
    import mmrotate.visualization  # noqa: F401
    import torch._dynamo  # noqa: F401 (the first optimiser imports it)

    import msyolo.benchmark.jobs
    import msyolo.models  # noqa: F401
