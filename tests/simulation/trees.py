"""Random trees of templates."""

import json
from copy import deepcopy
from dataclasses import dataclass, field

from tests.simulation.parts import HOLDERS, KINDS, LEAVES, RETAINING, TOP_LEAVES
from tests.support import dummy, hot, outputs, param

TOP = "top.yaml"
_ROLLING = [None, None, {"pause_time": 0.01}, {"min_in_service": 2}, {"max_batch_size": 2, "min_in_service": 1}]


@dataclass
class Part:
    """One or a few resources. `source` is what it reads: an earlier part's name, or "given" for the parameter."""

    serial: int
    kind: str
    source: str | None = None
    text: int = 0
    size: int = 1
    inner: "Layout | None" = None
    rolling: dict | None = None
    patience: int = 120
    after: str | None = None
    """An earlier part that it depends on without reading it."""


@dataclass
class Layout:
    file: str
    depth: int = 0
    parts: dict[str, Part] = field(default_factory=dict)

    def rename(self, old, new):
        self.parts = {new if name == old else name: part for name, part in self.parts.items()}
        for part in self.parts.values():
            part.source, part.after = (new if it == old else it for it in (part.source, part.after))

    def __str__(self):
        def shown(name, part):
            details = part.kind, f"text {part.text}", f"size {part.size}", part.source and f"reads {part.source}"
            details += (part.after and f"after {part.after}",)
            inner = (part.rolling, part.inner) if part.inner else ()
            return f"{name}({', '.join(map(str, filter(None, (*details, *inner))))})"

        return f"[{' '.join(shown(*it) for it in self.parts.items())}]"


class Tree:
    def __init__(self, serials):
        """`serials` never repeats, even after a rollback to an earlier tree."""
        self.serials = serials
        self.top = Layout(TOP)
        self.given = 0
        self.is_doomed = False
        """Its last resource fails."""

    def copy(self):
        return deepcopy(self, {id(self.serials): self.serials})

    def grow(self, random, layout, most):
        for _ in range(random.randint(1, most)):
            self.add(random, layout)
        return layout

    def add(self, random, layout, name=None):
        """Returns the part's name."""
        serial, names = next(self.serials), list(layout.parts)
        earlier = names[: names.index(name)] if name else names
        is_holder = random.random() < (0.3, 0.1, 0)[layout.depth]
        leaves = [*LEAVES, "volume", *(() if name else RETAINING), *(2 * [*TOP_LEAVES] if layout is self.top else ())]
        part = Part(serial, random.choice(list(HOLDERS) if is_holder else leaves), size=random.randint(1, 2))
        part.source = random.choice([None, "given", "given", *earlier, *earlier])
        part.after = random.choice([None, *earlier])
        if is_holder:
            part.inner = self.grow(random, Layout(f"unit{serial}.yaml", layout.depth + 1), random.choice([1, 2]))
            part.rolling = None if part.kind == "nested" else random.choice(_ROLLING)
        layout.parts[name := name or f"r{serial}"] = part
        return name

    def put(self, name, kind, inner=None, layout=None, **fields):
        """Adds a part that is chosen by hand. `inner` has the kinds of its contents, by name."""
        part = Part(next(self.serials), kind, **fields)
        if inner:
            part.inner = Layout(f"unit{part.serial}.yaml", 1)
            for each, its_kind in inner.items():
                self.put(each, its_kind, layout=part.inner, source="given")
        (layout or self.top).parts[name] = part
        return self

    def renamed(self, old, new):
        """Of a part of the top template."""
        tree = self.copy()
        tree.top.rename(old, new)
        return tree

    def layouts(self, layout=None):
        yield (layout := layout or self.top)
        for part in layout.parts.values():
            if part.inner:
                yield from self.layouts(part.inner)

    def files(self):
        templates = {layout.file: _template(layout) for layout in self.layouts()}
        if self.is_doomed:
            resources = templates[TOP]["resources"]
            resources["doom"] = {**dummy(fail=True), "depends_on": list(resources)}
        return {file: json.dumps(template) for file, template in templates.items()}

    def parameters(self):
        return {"given": f"p{self.given}"}


def _template(layout):
    resources = {}
    for name, part in layout.parts.items():
        text = {"list_join": ["~", [str(part.text), _reading(layout, part.source)]]}
        resources |= KINDS[part.kind].resources(name, part, text)
        if part.after in layout.parts:
            resources[name]["depends_on"] = part.after
    out = _reading(layout, list(layout.parts)[-1])
    return hot(resources, parameters={"given": {"type": "string"}}, outputs=outputs(out=out))


def _reading(layout, source):
    if source == "given":
        return param("given")
    return KINDS[layout.parts[source].kind].reading(source) if source in layout.parts else "nothing"
