"""Several processes, also without a GPU. mmengine's launchers and model wrapper assume one."""

import os
import subprocess

from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import init_dist, is_distributed
from mmengine.model import MMDistributedDataParallel, revert_sync_batchnorm
from torch import distributed, nn

from msyolo.errors import UserError

# The variables that hold a process's rank, and the number of processes.
_PLACES = {
    "pytorch": ("RANK", "WORLD_SIZE"),
    "slurm": ("SLURM_PROCID", "SLURM_NTASKS"),
    "mpi": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
}


def join(launcher: str, cfg: Config) -> None:
    """Join the launcher's other processes: on a CPU, over gloo."""
    if launcher == "none" or is_distributed():
        return
    if missing := [name for name in _PLACES[launcher] if name not in os.environ]:
        raise UserError(f"--launcher {launcher} needs {missing[0]}, which that launcher sets. Start the tool with it.")
    options = cfg.get("env_cfg", {}).get("dist_cfg", {})
    if get_device() != "cpu":
        init_dist(launcher, **options)
        return
    if launcher == "slurm" and "MASTER_ADDR" not in os.environ:
        hosts = subprocess.check_output(["scontrol", "show", "hostname", os.environ["SLURM_NODELIST"]], text=True)
        os.environ["MASTER_ADDR"] = hosts.split()[0]
    os.environ.setdefault("MASTER_PORT", str(options.get("port", 29500)))
    rank, processes = (int(os.environ[name]) for name in _PLACES[launcher])
    distributed.init_process_group("gloo", rank=rank, world_size=processes)


def wrap_on_cpu(model: nn.Module, find_unused_parameters: bool) -> nn.Module:
    return MMDistributedDataParallel(
        revert_sync_batchnorm(model), broadcast_buffers=False, find_unused_parameters=find_unused_parameters
    )
