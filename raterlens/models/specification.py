"""The models that can be fitted, by name."""

from dataclasses import dataclass
from typing import Literal, get_args

from raterlens.errors import InputError
from raterlens.language import _
from raterlens.models.families import FAMILIES, ResponseFamily, get_family

Linkage = Literal["correlated", "independent", "common"]


@dataclass(frozen=True)
class Model:
    """The specification of a model, independent of any data."""

    name: str
    kind: Literal["mix", "gt", "sources"]  # only models of one kind are compared
    family: str  # a key of FAMILIES
    class_count: int = 1
    equal_loadings: bool = False
    # With several sources, the relation between their target effects.
    linkage: Linkage = "independent"
    shared_items: bool = False
    with_facets: bool = True

    @property
    def response_family(self) -> ResponseFamily:
        return get_family(self.family)


_MIXTURE_MODELS = [Model(f"mix-{name}-{count}", "mix", name, count) for name in FAMILIES for count in (1, 2, 3)]
_GT_MODELS = [Model(f"gt-{name}", "gt", name) for name in sorted(FAMILIES)]
_GT_MODELS += [Model("gt-pcm", "gt", "gpcm", equal_loadings=True)]
_ITEM_USES = {"shared": True, "separate": False}
SOURCE_MODELS = [
    Model(f"sources-{linkage}-{use}", "sources", "gpcm", linkage=linkage, shared_items=shared)
    for linkage in get_args(Linkage)
    for use, shared in _ITEM_USES.items()
] + [
    Model(f"sources-no-facets-{use}", "sources", "gpcm", 1, False, "correlated", shared, with_facets=False)
    for use, shared in _ITEM_USES.items()
]
MODELS = {model.name: model for model in (*_MIXTURE_MODELS, *_GT_MODELS, *SOURCE_MODELS)}


def get_model(name: str) -> Model:
    """Return the model called `name`, or raise InputError with the available names."""
    if name not in MODELS:
        raise InputError(
            _("There is no model '{name}'. Choose from {names}.").format(name=name, names=", ".join(MODELS))
        )
    return MODELS[name]
