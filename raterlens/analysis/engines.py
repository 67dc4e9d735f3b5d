"""The registry of inference engines."""

from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name

from raterlens.inference.engine import Engine

QUADRATURE, STAN = "quadrature", "stan"


@dataclass(frozen=True)
class EngineEntry:
    """A registered engine. It is imported on first use, since an evaluation needs Stan only after a handover."""

    class_path: str  # "module:Class"
    fits_analyses: bool = True  # if false, only evaluations use it

    @cached_property
    def engine(self) -> Engine:
        engine: Engine = resolve_name(self.class_path)()
        return engine

    def prepare(self) -> None:
        """Import the engine, and install or compile its dependencies."""
        self.engine.prepare()


# A model is fitted by one engine after another, until a fit is accepted. The last engine must support every model.
ENGINES = {
    QUADRATURE: EngineEntry("raterlens.inference.nested.engine:NestedEngine", fits_analyses=False),
    STAN: EngineEntry("raterlens.inference.stan.engine:StanEngine"),
}


def get_engine(name: str) -> Engine:
    return ENGINES[name].engine


def list_analysis_engines() -> tuple[str, ...]:
    return tuple(name for name, entry in ENGINES.items() if entry.fits_analyses)


def get_engine_versions() -> dict[str, str]:
    """Return the versions of the dependencies of an analysis's engines, by name."""
    return dict(pair for name in list_analysis_engines() for pair in get_engine(name).get_versions().items())
