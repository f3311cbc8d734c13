"""The parser accepts what Lark makes of the grammar, and nothing else."""

import random
import re
from pathlib import Path

import lark

from tractable import InputError
from tractable.frontends.bugs.parser import parse

HERE = Path(__file__).parent
WORDS = [*"()[]{},;:-!~=1a^<#\n$é_", "<-", "for", "in", "T(", "I(", "var", "data", ".5", "%*%", "/*", "*/"]
BEYOND_THE_GRAMMAR = "cannot be chained|link function|named arguments|at most one 'var'"


def complaint(read, text):
    try:
        read(text)
    except (InputError, lark.UnexpectedInput) as error:
        return str(error)
    return ""


def test_mutated_models_are_read_as_the_grammar_says():
    grammar, rng = lark.Lark((HERE / "bugs.lark").read_text(), parser="lalr", lexer="basic"), random.Random(1)
    for path in sorted(HERE.glob("models/*.bug")) * 25:
        words = re.findall(r"\w+|\s+|.", re.sub("#.*", "", path.read_text()))
        place = rng.randrange(len(words))
        words[place : place + rng.randint(0, 1)] = rng.sample(WORDS, rng.randint(0, 2))
        ours, theirs = (complaint(read, "".join(words)) for read in (parse, grammar.parse))
        assert bool(ours) == bool(theirs) or re.search(BEYOND_THE_GRAMMAR, ours), "".join(words)
