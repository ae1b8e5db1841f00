"""The TOML form of a grid, and how a preset, a file and options combine into one set of settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, FiniteFloat, StrictBool, model_validator

from parsimo.core.errors import InputError, suggest
from parsimo.core.toml_files import Table, Whole, as_list, read_toml

PRESET_FOLDER = Path(__file__).with_name("presets")
PRESETS = sorted(path.stem for path in PRESET_FOLDER.glob("*.toml"))
BUDGET_KEYS = {"budget", "generations"}

Settings = dict[str, Any]
T = TypeVar("T")


Several = Annotated[list[T], Field(min_length=1), BeforeValidator(as_list)]
Count = Annotated[Whole, Field(ge=1)]


class Entry(Table):
    name: str

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, entry: Any) -> Any:
        return {"name": entry} if isinstance(entry, str) else entry


class CaseOptions(Table):
    """What a grid may set for all problems, and a problem for itself."""

    n_var: Several[Count] | None = None
    n_obj: Several[Count] | None = None
    instance: Several[Count] | None = None
    shifted: Several[StrictBool] | None = None
    budget: Count | None = None
    generations: Count | None = None
    reference: list[FiniteFloat] | None = None


class ProblemEntry(Entry, CaseOptions):
    pass


class AlgorithmEntry(Entry):
    label: str | None = None
    settings: dict[str, Any] | None = None


class Published(Table):
    """Another's figures: for each problem, a number or a short text for each of `algorithms`."""

    source: str
    budget: Count | None = None
    generations: Count | None = None
    algorithms: list[str]
    values: dict[str, list[float | str]]

    @model_validator(mode="after")
    def _complete(self) -> "Published":
        if (self.budget is None) == (self.generations is None):
            raise ValueError("give either the budget or the generations that the figures are for.")
        for problem, row in self.values.items():
            if len(row) != len(self.algorithms):
                raise ValueError(f'"{problem}" has {len(row)} values for {len(self.algorithms)} algorithms.')
        return self


class Layer(CaseOptions):
    problems: Several[ProblemEntry] | None = None
    algorithms: Several[AlgorithmEntry] | None = None
    baseline: str | None = None
    runs: Count | None = None
    first_seed: Annotated[Whole, Field(ge=0)] | None = None
    read_at: Several[Count] | None = None


class GridFile(Layer):
    preset: str | None = None
    quick: Layer | None = None
    notes: list[str] | None = None
    published: Published | None = None


def read_grid(grid: str | Path) -> Settings:
    """The settings of a preset or a file. Each entry keeps the folder that its import path starts from."""
    path = PRESET_FOLDER / f"{grid}.toml" if grid in PRESETS else Path(grid)
    if not path.suffix and not path.exists():
        raise InputError(f'There is no preset or file "{grid}". {suggest(str(grid), PRESETS)}')
    settings = read_toml(path, GridFile).model_dump(exclude_none=True)
    for layer in (settings, settings.get("quick", {})):
        for entry in (*layer.get("problems", ()), *layer.get("algorithms", ())):
            entry["folder"] = path.parent
    preset = settings.pop("preset", None)
    if preset is not None and preset not in PRESETS:
        raise InputError(f'{path}: there is no preset "{preset}". {suggest(preset, PRESETS)}')
    return combine(read_grid(preset), settings) if preset else settings


def combine(base: Settings, layer: Mapping[str, Any]) -> Settings:
    """`layer` over `base`. An entry that is only a name or label of `base` keeps its settings there."""
    replaced = set(layer) | (BUDGET_KEYS if BUDGET_KEYS & set(layer) else set())

    def kept(settings: Settings) -> Settings:
        return {key: value for key, value in settings.items() if key not in replaced}

    merged = kept(base) | dict(layer)
    for kind in ("problems", "algorithms"):
        inherited = [kept(entry) for entry in base.get(kind, ())]
        chosen = (match for entry in layer.get(kind, ()) for match in _matches(entry, inherited))
        merged[kind] = list(chosen) if kind in layer else inherited
    cut_away = not any(_is_called(entry, merged.get("baseline")) for entry in merged["algorithms"])
    if cut_away and "algorithms" in layer and "baseline" not in layer:
        merged.pop("baseline", None)
    return merged


def _is_called(entry: Settings, name: object) -> bool:
    own = entry.get("label", entry["name"])
    return isinstance(own, str) and isinstance(name, str) and own.lower() == name.lower()


def _matches(entry: Settings, inherited: list[Settings]) -> list[Settings]:
    bare = set(entry) <= {"name", "folder"}
    return [old for old in inherited if bare and _is_called(old, entry["name"])] or [entry]
