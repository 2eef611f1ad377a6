"""A learning rate schedule in shares of the run, so that it fits any number of epochs."""

from typing import Any

from mmengine.optim.scheduler import _ParamScheduler

from msyolo.registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class RampLR(_ParamScheduler):
    """Rise linearly over the first `warmup` of the run, hold until `hold`, then fall linearly to `final` x the rate.

    The rise takes at least `min_warmup` steps, so a shorter run never reaches the whole rate.
    """

    def __init__(
        self,
        optimizer: Any,
        warmup: float = 0.01,
        hold: float = 0.0,
        final: float = 0.01,
        min_warmup: int = 1,
        **kwargs: Any,
    ) -> None:
        self.warmup, self.hold, self.final, self.min_warmup = warmup, hold, final, min_warmup
        super().__init__(optimizer, "lr", **kwargs)

    def _get_value(self) -> list[float]:
        steps = self.end - self.begin
        rise = min((self.last_step + 1) / max(self.warmup * steps, self.min_warmup), 1)
        fall = max(self.last_step - self.hold * steps, 0) / max((1 - self.hold) * steps - 1, 1)
        return [rate * rise * (1 - fall * (1 - self.final)) for rate in self.base_values]
