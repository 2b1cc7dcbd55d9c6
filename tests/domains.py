"""Small made-up planning domains, and trajectory files from walks in them."""

from itertools import permutations

import numpy as np

from clasm.worlds.strips import Operator

# Parcels are sealed at the office, never while the van's alarm is set.
POST = """(define (domain post) ; what a signature says of preconditions is not read
  (:requirements :strips :typing :negative-preconditions)
  (:types parcel van - thing town)
  (:constants office - town)
  (:predicates (at ?t - thing ?w - town) (in ?p - parcel ?v - van) (road ?a ?b - town)
               (sealed ?p - parcel) (alarmed ?v - van))
  (:action drive :parameters (?v - van ?from ?to - town) :precondition (and) :effect (and))
  (:action load :parameters (?p - parcel ?v - van ?w - town))
  (:action set-down :parameters (?p - parcel ?v - van ?w - town))
  (:action seal :parameters (?p - parcel))
  (:action unseal :parameters (?p - parcel))
  (:action arm :parameters (?v - van))
  (:action disarm :parameters (?v - van))
  (:action scrap :parameters (?v - van)))"""


def post(vans, parcels, towns):
    """The ground operators, each with the facts that forbid it, and a first state."""
    towns, found = ["office", *towns], {}
    roads = {f"road|{a}|{b}" for a, b in permutations(towns, 2) if "office" in (a, b)}
    for v in vans:
        for a, b in permutations(towns, 2):
            drive = Operator.of(f"at|{v}|{a}", f"at|{v}|{b}", f"road|{a}|{b}")
            found[f"drive|{v}|{a}|{b}"] = drive, {f"alarmed|{v}"}
        found[f"arm|{v}"] = Operator.of("", f"alarmed|{v}"), set()
        found[f"disarm|{v}"] = Operator.of(f"alarmed|{v}", ""), set()
        for p, w in ((p, w) for p in parcels for w in towns):
            here, inside, van = f"at|{p}|{w}", f"in|{p}|{v}", f"at|{v}|{w}"
            found[f"load|{p}|{v}|{w}"] = Operator.of(here, inside, van), set()
            found[f"set-down|{p}|{v}|{w}"] = Operator.of(inside, here, van), set()
    for p in parcels:
        found[f"seal|{p}"] = Operator.of("", f"sealed|{p}", f"at|{p}|office"), set()
        found[f"unseal|{p}"] = Operator.of(f"sealed|{p}", ""), set()
    things = enumerate([*vans, *parcels])
    return found, roads | {f"at|{thing}|{towns[at % len(towns)]}" for at, thing in things}


def walk(operators, state, steps, seed=0):
    """States and legal actions in turn."""
    rng, course = np.random.default_rng(seed), [state]
    for _ in range(steps):
        legal = [a for a, (op, bans) in operators.items() if op.needs <= state and not bans & state]
        action = legal[rng.integers(len(legal))]
        state = state - operators[action][0].deletes | operators[action][0].adds
        course += [action, state]
    return course


def flipped(course, share, seed=0):
    rng, facts = np.random.default_rng(seed), sorted(set().union(*course[::2]))
    return [
        part if at % 2 else part ^ {fact for fact in facts if rng.random() < share}
        for at, part in enumerate(course)
    ]


def write_trajectory(path, course):
    def atom(text):
        return f"({text.replace('|', ' ')})"

    parts = (
        f"(:action {atom(part)})" if at % 2 else f"(:state {' '.join(map(atom, sorted(part)))})"
        for at, part in enumerate(course)
    )
    path.write_text("(:trajectory\n" + "\n".join(parts) + "\n)\n")
    return path
