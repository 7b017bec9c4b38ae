# SPDX-License-Identifier: GPL-2.0-or-later
"""C++ classes: each kind of inheritance, and each reason for being passed by reference."""

from .model import Type, leaves_of_members

# Each class with its bases. A star makes a base virtual.
HIERARCHIES = [
    {"A": ""},
    {"A": "", "B": "A"},
    {"A": "", "B": "", "C": "A B"},
    {"A": "", "B": "*A"},
    {"A": "", "B": "*A", "C": "*A", "D": "B C"},
    {"A": "", "B": "*A", "C": "*B", "D": "", "E": "D C"},
    {"A": "", "B": "", "C": "A B", "D": "*C", "E": "*C", "F": "*D E"},
    {"A": "", "B": "A", "C": "A", "D": "B C"},
]
SPECIAL_MEMBERS = ["", "", "", "int get() const { return gate; }", "NAME() = default;",
                   "static int shared;", "~NAME() { ESCAPE(0); }", "virtual void act() {}",
                   "NAME() = default; NAME(const NAME &) = default; ~NAME() = default;"]


def _visible(hierarchy: dict[str, str], members: dict[str, list[tuple[str, Type]]],
             last: str) -> list[tuple[str, Type]]:
    """The members that are inherited only once."""
    seen: list[tuple[str, ...]] = []

    def visit(name: str, path: tuple[str, ...]) -> None:
        if path not in seen:
            seen.append(path)
        for base in hierarchy[name].split():
            visit(base.lstrip("*"), (base[1:],) if base[0] == "*" else (*path, base))
    visit(last, (last,))
    owners = [path[-1] for path in seen]
    return [member for owner in owners if owners.count(owner) == 1 for member in members[owner]]


def new_class(generator) -> Type:
    hierarchy = generator.chance.choice(HIERARCHIES)
    prefix = generator.new_name("c")
    members = {name: [(f"{name.lower()}{i}", generator.new_type(2))
                      for i in range(generator.chance.choice([0, 1, 1, 2]))] for name in hierarchy}
    last = list(hierarchy)[-1]
    visible = _visible(hierarchy, members, last)

    # In a diamond, one side may hide a member of the top, which the other side still has.
    if hierarchy.get("C") == "*A" and members["A"] and generator.maybe(0.5):
        hidden = members["A"][0]
        members["C"].append((hidden[0], generator.new_type(2)))
        visible[visible.index(hidden)] = members["C"][-1]

    for name, bases in hierarchy.items():
        inherited = ", ".join(f"{'virtual ' * (base[0] == '*')}{prefix}{base.lstrip('*')}"
                              for base in bases.split())
        fields = " ".join(f"{type_.name} {field};" for field, type_ in members[name])
        special = generator.chance.choice(SPECIAL_MEMBERS).replace("NAME", prefix + name)
        # Two classes that override a function of a virtual base would leave it no final overrider.
        if "*" in bases:
            special = special.replace("act()", f"act_{name}()")
        generator.emit(f"struct {prefix}{name} {':' * bool(bases)} {inherited} "
                       f"{{ {fields} {special} }};")
    return Type(prefix + last, leaves_of_members(visible))
