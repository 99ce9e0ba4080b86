"""What the settings of every model share. Values live in the profiles."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from tsh._errors import InputError, check_name

LONG_SECONDS = 100  # beyond this, a profile may take fewer samples a cell
Share = Annotated[float, Field(ge=0, lt=1)]
Size = Annotated[int, Field(gt=0, le=10**6)]  # more is a slip, which would fill the memory or never end


def check_network(layers: int, weights: int) -> None:
    """From an estimate, since building one that is too large may hang the machine."""
    if layers > 1000 or weights > 2 * 10**9:
        raise InputError("These sizes make over 1,000 layers or 2 billion weights. Lower the largest of them.")


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, values: Any) -> Any:
        for name in values if isinstance(values, dict) else ():
            check_name("setting", name, cls.model_fields)
        return values

    @classmethod
    def checked(cls, values: Any, source: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "top level"
            raise InputError(f"{source}, {place}: {first['msg'].removeprefix('Value error, ')}") from None


class Optimization(Strict):
    epochs: PositiveInt
    checks: PositiveInt  # validations and checkpoints an epoch
    patience: PositiveInt  # checks without a better validation loss
    accumulation: PositiveInt
    optimizer: Literal["adamw", "muon"]
    learning_rate: PositiveFloat
    weight_decay: Share
    warmup: Share
    schedule: Literal["linear", "cosine", "plateau", "halving"]
    clip: PositiveFloat


class Trainable(Strict):
    """Settings that `train` accepts. The functions are named, so that nothing imports torch before it must."""

    trainer: ClassVar[str]  # (config, bench, folder, seed, rationales, callbacks); it leaves a checkpoint there
    loader: ClassVar[str]  # what `load_model` calls for this family

    def changed(self, **changes: Any) -> Self:
        """A copy with some settings replaced, such as `training={"epochs": 2}`."""
        return self.checked(merged(_as_dict(self), changes), "Settings")


def merged(base: Any, changes: Any) -> Any:
    """Nested settings with some replaced. Naming another architecture drops the old one's settings."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    if changes.get("architecture", base.get("architecture")) != base.get("architecture"):
        return changes
    return base | {name: merged(base.get(name), value) for name, value in changes.items()}


def _as_dict(value: Any) -> Any:
    """Unlike model_dump, this keeps a class as a class."""
    return {name: _as_dict(part) for name, part in value} if isinstance(value, BaseModel) else value
