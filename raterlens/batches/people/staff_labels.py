"""The union of the directory and a batch's staff lists, and the target label of each listed person."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from raterlens.batches.people.staff_index import StaffIndex, get_exact_key, share_name_part
from raterlens.batches.records import StaffEntry
from raterlens.data.cells import normalize_name
from raterlens.data.identity.namesakes import format_namesake_label, index_known_target_labels
from raterlens.data.ratings import Ratings


@dataclass(frozen=True)
class KnownTarget:
    name: str  # without the department that distinguishes a namesake's label
    departments: frozenset[str]  # normalized
    former_names: frozenset[str]  # the label without a department, and its display names in all imports


def index_known_targets(ratings: Ratings | None) -> dict[str, KnownTarget]:
    """Return the targets of `ratings` by label."""
    display_names = dict(zip(ratings.target.labels, ratings.target.names, strict=False)) if ratings else {}
    former_names = defaultdict(set)
    for origin in ratings.imports if ratings else ():
        for label, name in origin.names.get("target", {}).items():
            former_names[label].add(name)
    targets = {}
    for name, labels in index_known_target_labels(ratings).items():
        for label in set(labels.values()):
            departments = frozenset(normalize_name(key) for key, value in labels.items() if value == label)
            display_name = display_names.get(label, label)
            targets[label] = KnownTarget(
                name if display_name == label else display_name, departments, frozenset({name, *former_names[label]})
            )
    return targets


def merge_staff(directory: Sequence[StaffEntry], listed: Sequence[StaffEntry]) -> tuple[list[StaffEntry], list[int]]:
    """Return `directory` updated and extended by the entries `listed`, and the index in it of each of those.

    Entries are one person if their staff ids agree. Unless the ids differ, they also are if their e-mail addresses
    and a part of their names agree, or if they have a name that is unique in both lists and neither their addresses
    nor their departments differ. An entry whose staff id is a spelling in `directory`, as after a merge of two
    people, is skipped.
    """
    index, merged, indices = StaffIndex(directory), list(directory), dict[int, None]()
    name_counts = Counter(get_exact_key(entry.name) for entry in listed) if directory else Counter()
    spellings = {spelling for stored in directory for spelling in stored.spellings}
    for entry in listed:
        matches = index.find_by_id(entry.staff_id) if entry.staff_id else []
        if not matches and entry.staff_id in spellings:
            continue
        if not matches and directory:
            matches = index.find_by_id(entry.email) if entry.email else []
            matches = [i for i in matches if share_name_part(directory[i].name, entry.name)]
            if not matches:
                matches = index.find_by_name(entry.name)
                if entry.departments:
                    departments = set(entry.departments)
                    matches = [
                        i for i in matches if not directory[i].departments or departments & {*directory[i].departments}
                    ]
                if len(matches) > 1 or name_counts[get_exact_key(entry.name)] > 1:
                    matches = [i for i in matches if directory[i].departments == entry.departments]
                matches = [i for i in matches if not (entry.email and directory[i].email)]
            matches = [i for i in matches if not (entry.staff_id and directory[i].staff_id)]
        if len(matches) == 1 and matches[0] not in indices:
            merged[matches[0]] = _update_entry(directory[matches[0]], entry)
            indices[matches[0]] = None
        else:
            indices[len(merged)] = None
            merged.append(entry)
    return merged, list(indices)


def assign_labels(staff: StaffIndex, known: dict[str, KnownTarget], aliases: dict[str, str]) -> list[str]:
    """Return a distinct target label for each of `staff.entries`.

    A person whom the earlier ratings have keeps the label there. Any other gets the staff id, or else the name.
    """
    labels = {index: entry.label for index, entry in enumerate(staff.entries) if entry.label}
    assigned = set(labels.values())

    def assign(index: int, label: str) -> None:
        if index not in labels and label not in assigned:
            labels[index] = label
            assigned.add(label)

    for label, target in known.items():
        matches = staff.find_by_id(label)
        if len(matches) == 1 and share_name_part(target.name, staff.entries[matches[0]].name):
            assign(matches[0], label)
    for spelling, label in aliases.items():
        if label in known and label not in assigned and spelling != label:
            matches = staff.find_by_id(spelling) or staff.find_by_name(spelling)
            if len(matches) == 1:
                assign(matches[0], label)
    for index, label in _match_known_names(staff, {key: known[key] for key in sorted(known.keys() - assigned)}):
        assign(index, label)

    assigned |= known.keys()
    for index, entry in enumerate(staff.entries):
        if index not in labels:
            is_unique = bool(entry.staff_id) or len(staff.find_by_name(entry.name)) == 1
            qualifiers = filter(None, [entry.staff_id, *entry.departments[:1], entry.email, str(index + 1)])
            options = [entry.staff_id or entry.name] * is_unique
            options += [format_namesake_label(entry.name, qualifier) for qualifier in qualifiers]
            assign(index, next(label for label in options if label not in assigned))
    return [labels[index] for index in range(len(staff.entries))]


def _match_known_names(staff: StaffIndex, known: dict[str, KnownTarget]) -> list[tuple[int, str]]:
    """Pair listed people with the `known` targets of the same name; namesakes only if departments tell them apart.

    A target whose current name is not listed is matched by its former names.
    """
    groups = defaultdict(list)
    for label, target in known.items():
        former_matches = (index for name in target.former_names for index in staff.find_by_name(name))
        groups[tuple(staff.find_by_name(target.name) or sorted(set(former_matches)))].append(label)
    matches = []
    for indices, labels in groups.items():
        pairs = [(index, label) for index in indices for label in labels]
        if len(pairs) > 1:
            pairs = [
                (index, label)
                for index, label in pairs
                if not known[label].departments.isdisjoint(map(normalize_name, staff.entries[index].departments))
            ]
        counts = Counter(member for pair in pairs for member in pair)
        matches += [(index, label) for index, label in pairs if counts[index] == counts[label] == 1]
    return matches


def _update_entry(stored: StaffEntry, entry: StaffEntry) -> StaffEntry:
    former_names = [stored.name] if get_exact_key(stored.name) != get_exact_key(entry.name) else []
    update = {
        "staff_id": entry.staff_id or stored.staff_id,
        "email": entry.email or stored.email,
        "departments": entry.departments or stored.departments,
        "faculties": stored.faculties | entry.faculties,
        "spellings": list(dict.fromkeys([*stored.spellings, *former_names])),
        "label": stored.label,
    }
    return entry.model_copy(update=update)
