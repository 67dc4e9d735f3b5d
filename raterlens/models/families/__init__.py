"""The response families, discovered from this package: every module but `base` defines one as `FAMILY`."""

from importlib import import_module
from pkgutil import iter_modules

from raterlens.models.families.base import ResponseFamily

__all__ = ["FAMILIES", "ResponseFamily", "get_family"]

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__) if module.name != "base"]
_MODULES.sort(key=lambda module: module.FAMILY.stan_id)
FAMILIES: dict[str, ResponseFamily] = {module.FAMILY.name: module.FAMILY for module in _MODULES}


def get_family(name: str) -> ResponseFamily:
    """Return the response family called `name`, or raise ValueError if there is none."""
    if name not in FAMILIES:
        raise ValueError(f"Unknown response family {name!r}; expected one of {sorted(FAMILIES)}.")
    return FAMILIES[name]
