"""The families over objects that names suggest: `on(a,b)`, `(on a b)`, `on_a_b`, `a.clear`."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import count

from clasm.core.families import Family, Members

BRACKETED_NAME = re.compile(r"([^()\[\]]*)([(\[])([^()]+)([)\]][^()\[\]]*)")
ARGUMENT_SEPARATOR = re.compile(r"(\s*,\s*|\]\[)")
BRACKETED_ARGUMENT = r"(?!\s)[^(),\[\]]+(?<!\s)"
WHITESPACE = re.compile(r"(\s+)")
LISP_ARGUMENT = r"[^()\s]+"
DIGIT = r"\d"
# The characters of a word, in names without brackets. The class that groups most names is used.
WORD_CHARACTERS = (r"[^\s_.:/]", r"[^\W_]", DIGIT)
INTEGER = re.compile(r"-?\d+")

Families = dict[Family, Members]
Tokens = list[str]  # a split name, with its words or arguments at the odd indices
Pattern = tuple[tuple[str, ...], str]  # the text around the arguments, and the regex of one
ParsedNames = dict[str, tuple[Pattern, tuple[str, ...]]]  # each name's pattern and arguments


def propose_object_families(
    sensor_names: Sequence[str], action_names: Sequence[str], include_numbers: bool
) -> tuple[Families, Families]:
    """Return the families among `sensor_names`, and those among `action_names`.

    Integer arguments are grid coordinates and not objects, unless `include_numbers` is true or an
    action has them as arguments.
    """
    facts = _parse_bracketed_names(sensor_names)
    actions = _parse_bracketed_names(action_names)
    plain_sensors = [name for name in sensor_names if name not in facts]
    plain_actions = [name for name in action_names if name not in actions]

    parses = []
    if (plain_sensors or plain_actions) and not include_numbers:
        for character in WORD_CHARACTERS:
            sensor_tokens = _tokenize_names(plain_sensors, character)
            action_tokens = _tokenize_names(plain_actions, character)
            objects = _find_objects(
                sensor_tokens, action_tokens, _collect_arguments(facts), _collect_arguments(actions)
            )
            if objects:
                parsed_sensors = _parse_plain_names(sensor_tokens, objects, character)
                parsed_actions = _parse_plain_names(action_tokens, objects, character)
                parses.append((parsed_sensors, parsed_actions))
    if parses:
        parsed_sensors, parsed_actions = max(
            parses, key=lambda parse: sum(map(_count_grouped_names, parse))
        )
        facts |= parsed_sensors
        actions |= parsed_actions

    action_arguments = _collect_arguments(actions)
    families = {}
    for family, members in _group_by_pattern(facts).items():
        objects = {str(argument) for arguments in members for argument in arguments}
        if include_numbers or objects & action_arguments or not is_numbered(members):
            families[family] = members
    return families, _group_by_pattern(actions)


def is_numbered(members: Members) -> bool:
    """Return whether every argument of `members` is an integer."""
    return all(INTEGER.fullmatch(str(argument)) for arguments in members for argument in arguments)


def _tokenize_names(names: Iterable[str], character: str) -> dict[str, Tokens]:
    return {name: re.split(f"({character}+)", name) for name in names}


def _parse_bracketed_names(names: Iterable[str]) -> ParsedNames:
    parsed: ParsedNames = {}
    for name in names:
        match = BRACKETED_NAME.fullmatch(name)
        if not match:
            continue
        head, opening, inner, tail = match.groups()
        words = WHITESPACE.split(inner)
        if head:
            tokens = [head + opening, *ARGUMENT_SEPARATOR.split(inner), tail]
            argument = BRACKETED_ARGUMENT
        elif len(words) > 2:
            tokens = [opening + words[0] + words[1], *words[2:], tail]
            argument = LISP_ARGUMENT
        else:
            continue
        if all(token and token == token.strip() for token in tokens[1::2]):
            parsed[name] = (tuple(tokens[::2]), argument), tuple(tokens[1::2])
    return parsed


def _count_grouped_names(parsed: ParsedNames) -> int:
    return len(parsed) - len({pattern for pattern, _ in parsed.values()})


def _collect_arguments(parsed: ParsedNames) -> set[str]:
    return {argument for _, arguments in parsed.values() for argument in arguments}


def _find_objects(
    sensors: dict[str, Tokens],
    actions: dict[str, Tokens],
    sensor_arguments: set[str],
    action_arguments: set[str],
) -> set[str]:
    """Return the words in which one verb's `actions` differ and which `sensors` mention too."""
    all_words = set[str]()
    later_words = set[str]()
    for tokens in sensors.values():
        all_words.update(tokens[1::2])
        later_words.update(tokens[1::2] if tokens[0] else tokens[3::2])
    # A word that only begins sensors' names is a predicate, unless that leaves no object.
    for is_verb_first, words in ((True, later_words), (True, all_words), (False, all_words)):
        varying_words = _find_varying_words(actions.values(), is_verb_first)
        objects = (varying_words | action_arguments) & (words | sensor_arguments)
        if objects:
            return objects | sensor_arguments | _find_similar_words(sensors.values(), objects)
    return set()


def _find_varying_words(actions: Iterable[Tokens], is_verb_first: bool) -> set[str]:
    columns = defaultdict(set)
    for tokens in actions:
        verb = (tokens[0] or tokens[1]) if is_verb_first else (tokens[-1] or tokens[-2])
        for index, word in enumerate(tokens[1::2]):
            columns[verb, *tokens[::2], index].add(word)
    return {word for words in columns.values() if len(words) > 1 for word in words}


def _find_similar_words(sensors: Collection[Tokens], objects: set[str]) -> set[str]:
    """Return the words that occur where `objects` do, such as a town that no action led to."""

    def mask_tokens(tokens: Tokens, indices: Collection[int]) -> tuple[str | None, ...]:
        return tuple(None if index in indices else token for index, token in enumerate(tokens))

    object_indices = [
        frozenset(index for index in range(1, len(tokens), 2) if tokens[index] in objects)
        for tokens in sensors
    ]
    templates = set(map(mask_tokens, sensors, object_indices, strict=True))
    named_templates = {
        template
        for template in templates
        if any(token and token[0].isalnum() for token in template)
    }
    template_counts = Counter(token for template in templates for token in set(template))
    distinct_indices = set(object_indices)
    similar_words = set()
    for tokens, indices in zip(sensors, object_indices, strict=True):
        for wider in distinct_indices:
            if not indices < wider or max(wider) >= len(tokens):
                continue
            if mask_tokens(tokens, wider) not in named_templates:
                continue
            for word in (tokens[index] for index in wider - indices):
                # In `on_table_a` beside `on_b_a`, a word that nothing else uses is the predicate's.
                is_unique_word = word.isalpha() and len(word) > 1 and template_counts[word] == 1
                if not (indices and is_unique_word):
                    similar_words.add(word)
    return similar_words


def _parse_plain_names(names: dict[str, Tokens], objects: set[str], character: str) -> ParsedNames:
    """Parse `names` so that no word but `objects` is an argument, and none fits two patterns."""
    keywords = sorted({word for tokens in names.values() for word in tokens[1::2]} - objects)
    argument = f"{character}+"
    if keywords and character != DIGIT:
        argument = f"(?!(?:{'|'.join(map(re.escape, keywords))})(?!{character})){argument}"
    parsed: ParsedNames = {}
    for name, tokens in names.items():
        parts = [""]
        arguments = []
        for index, token in enumerate(tokens):
            if index % 2 and (token in objects or character == DIGIT):
                parts.append("")
                arguments.append(token)
            else:
                parts[-1] += token
        if arguments:
            parsed[name] = (tuple(parts), argument), tuple(arguments)
    return parsed


def _group_by_pattern(parsed: ParsedNames) -> Families:
    members_by_pattern: dict[Pattern, Members] = defaultdict(dict)
    for name, (pattern, arguments) in parsed.items():
        members_by_pattern[pattern][arguments] = name
    families: Families = {}
    used_names = set[str]()
    for (parts, argument), members in members_by_pattern.items():
        stem = "_".join(filter(None, (part.strip(" _.:/-,()[]") for part in parts))) or "fact"
        names = (stem if number == 1 else f"{stem}{number}" for number in count(1))
        name = next(name for name in names if name not in used_names)
        used_names.add(name)
        families[Family(name, parts, False, argument)] = members
    return families
