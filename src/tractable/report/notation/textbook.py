"""A formula's model as a textbook has it: the likelihood, linear predictors, group effects and priors."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from tractable.frontends.formula import missing, nonlinear, rescor, residuals, special
from tractable.frontends.formula.builder import Builder
from tractable.frontends.formula.families import FAMILIES
from tractable.frontends.formula.groups import EffectNames, members_with
from tractable.frontends.formula.joint_builder import JointBuilder
from tractable.frontends.formula.links import OF_PROBABILITIES
from tractable.frontends.formula.specification import Block, Effects, LinearPredictor, Variable
from tractable.frontends.formula.tree import Call, Tree, spell
from tractable.report.notation import typeset
from tractable.report.notation.arithmetic import arithmetic
from tractable.report.notation.lines import DRAWN, EQUALS, Line
from tractable.report.notation.typeset import Math, sign, word

_I, _J, _K = map(typeset.name, "ijk")
_PLUS, _BESIDE = sign(" + "), sign(" ", r"\,", "&thinsp;")
_LOOKUP = sign("#0[#1]")
_INDICATOR = sign("1(#0 = #1)", r"\mathbf{1}(#0 = #1)", "<b>1</b>(#0 = #1)")
_SQUARED = sign("#0^2", "{#0}^2", "#0<sup>2</sup>")
_AT_MOST = sign("Pr(#0 <= #1)", r"\Pr(#0 \le #1)", "Pr(#0 ≤ #1)")
_LETTERS = {
    "shape": "alpha",
    "zi": "pi",
    "hu": "pi",
    "zoi": "pi",
    "coi": "gamma",
    "ndt": "delta",
    "quantile": "q",
    "beta": "lambda",
}
_NAMES = {
    "student": "StudentT",
    "lognormal": "LogNormal",
    "shifted_lognormal": "ShiftedLogNormal",
    "loglogistic": "LogLogistic",
    "exgaussian": "ExGaussian",
    "asym_laplace": "AsymmetricLaplace",
}
_ATOMS = {"zero_inflated_": ["zi"], "zero_one_inflated_": ["zoi", "coi"], "hurdle_": ["hu"]}
_BY_MEAN = {
    "gamma": ("mean", "shape"),
    "weibull": ("mean", "shape"),
    "exponential": ("mean",),
    "loglogistic": ("median", "shape"),
    "negative_binomial": ("mean", "size"),
    "exgaussian": ("mean", "scale", "tail"),
    "skew_normal": ("mean", "sd", "skew"),
    "beta": ("mean", "precision"),
    "beta_binomial": ("mean", "precision"),
}
"""The families that books give other parameters, so that ours must be named."""


class Textbook:
    """`builder` has made its model as written, and `priors` has the line of each variable that is drawn."""

    def __init__(self, whole: Builder | JointBuilder, priors: dict[str, Line]) -> None:
        self._frame = whole.frame
        self._symbols: dict[str, Math] = {
            name: word(name) for its in whole.builders for name in its.special_names
        }
        """By the names that a summary has."""
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
        self._groups: list[Line] = []
        self._has_levels = False
        likelihoods, predictors, legend = list[Line](), list[Line](), list[str]()
        for self._builder in whole.builders:
            stated = self._builder.statement
            self._curved = [stated.prefix(name) for name in nonlinear.parameters(stated)]
            own = sorted(self._builder.predictors.items(), key=lambda its: its[0] in self._curved)
            predictors += [self._predictor(*its) for its in own]
            likelihoods += self._likelihood()
            legend += self._legend()
        if isinstance(whole, JointBuilder) and whole.rescor:
            likelihoods = [self._correlated(whole, likelihoods)]
        self.lines = [*likelihoods, *predictors, *self._groups, *self._priors(priors)]
        self.legend = " ".join(dict.fromkeys(filter(None, legend)))

    def _correlated(self, whole: JointBuilder, each: list[Line]) -> Line:
        """In place of a line for each response."""
        means, sigmas = [], []
        for self._builder in whole.builders:
            means.append(self._mean)
            sigmas.append(self._parameter("sigma"))
        labels = [its.statement.label for its in whole.builders]
        for name, pair in zip(rescor.pair_names(labels), itertools.combinations(labels, 2)):
            self._symbols[name] = typeset.name("rho", map(word, pair))
        matrix = self._symbols[rescor.MATRIX] = typeset.name("Omega")
        scales = typeset.call("diag", sigmas)
        covariance = typeset.joined([scales, matrix, scales], _BESIDE)
        right = typeset.call("MultivariateNormal", [typeset.BRACKETS.of(typeset.joined(means)), covariance])
        return Line(
            typeset.BRACKETS.of(typeset.joined(line.subject for line in each)), DRAWN, right, each[0].scope
        )

    def _own(self, letter: str, *subscripts: Math) -> Math:
        """Among several responses, a symbol carries the name of its own."""
        label = self._builder.statement.label
        return typeset.name(letter, [*[word(label)] * bool(label), *subscripts])

    def _numbered(self, letter: str, name: str, is_intercept: bool = False) -> Math:
        number = 0 if is_intercept else next(self._numbers[letter])
        return self._symbols.setdefault(name, typeset.name(letter, [typeset.number(number)]))

    def _parameter(self, name: str) -> Math:
        """One of the family's, which has a value for each row if it has a formula."""
        letter = _LETTERS.get(name, name)
        if name in self._builder.specification.others:
            return self._own(letter, _I)
        return self._symbols.setdefault(self._builder.statement.named(name), self._own(letter))

    @property
    def _mean(self) -> Math:
        return self._own("p" if self._builder.link in OF_PROBABILITIES else "mu", _I)

    def _likelihood(self) -> Iterator[Line]:
        builder, response = self._builder, self._builder.response
        value = typeset.subscripted(word(response.name), [_I])
        rows = sign("#0 = 1, #1, #2").of(_I, typeset.DOTS, typeset.number(self._frame.size))
        if builder.family == "ordinal":
            self._symbols[builder.statement.named("cutpoints")] = cutpoint = self._own("kappa", _K)
            right = sign("#0 - #1", markup="#0 − #1").of(cutpoint, self._own("eta", _I))
            yield Line(typeset.call(builder.link, [_AT_MOST.of(value, _K)]), EQUALS, right, rows)
        elif builder.family == "categorical":
            logits = [sign("0"), *(self._own("eta", word(level), _I) for level in response.levels[1:])]
            yield Line(value, DRAWN, typeset.call("Categorical", [typeset.call("softmax", logits)]), rows)
        elif builder.family == "cox":
            strata = list(map(_column, builder.specification.statement.strata))
            self._symbols["baseline"] = level = typeset.name("lambda")
            at = _LOOKUP.of(level, typeset.joined([*strata, typeset.name("t")]))
            right = typeset.joined([at, typeset.call("exp", [typeset.name("eta", [_I])])], _BESIDE)
            yield Line(
                typeset.call("hazard", [sign("#0 = #1").of(value, typeset.name("t"))]), EQUALS, right, rows
            )
        else:
            yield Line(value, DRAWN, self._truncated(self._distribution()), rows)

    def _truncated(self, distribution: Math) -> Math:
        additions, sides = self._builder.specification.additions, {"lb": "lower", "ub": "upper"}
        bounds = [
            sign("#0 = #1").of(word(x), _column(additions[k])) for k, x in sides.items() if k in additions
        ]
        return typeset.call("Truncated", [distribution, *bounds]) if bounds else distribution

    def _distribution(self) -> Math:
        builder, additions = self._builder, self._builder.specification.additions
        atoms = next(filter(builder.family.startswith, _ATOMS), "")
        family, others = builder.family.removeprefix(atoms), {}
        for name in builder.parameters:
            others[name] = self._parameter(name)
        if "se" in additions:
            se = _column(additions["se"])
            both = [_SQUARED.of(x) for x in (se, others.get("sigma", se))]
            others["sigma"] = typeset.ROOT.of(typeset.joined(both, _PLUS)) if "sigma" in others else se
        arguments = [self._mean, *(others[name] for name in FAMILIES[family].parameters)]
        for place, label in enumerate(_BY_MEAN.get(family, ())):
            arguments[place] = sign("#0 = #1").of(word(label), arguments[place])
        if family == "student":  # as tr.StudentT takes them
            arguments.insert(0, arguments.pop())
        if "n" in FAMILIES[family].additions:
            arguments.insert(0, _column(additions.get("n", 1.0)))
        plain = typeset.call(_NAMES.get(family, family.title().replace("_", "")), arguments)
        if not atoms:
            return plain
        return typeset.call(
            atoms.title().replace("_", ""), [plain, *(others[name] for name in _ATOMS[atoms])]
        )

    def _predictor(self, prefix: str, predictor: LinearPredictor) -> Line:
        builder = self._builder
        owners = [*builder.specification.others, *builder.response.levels]
        name = next((name for name in owners if builder.statement.prefix(name) == prefix), "")
        if prefix in self._curved:
            subject = typeset.name(name, [_I])
        elif name in builder.specification.others:
            subject = _linked(FAMILIES[builder.family].parameters[name].link, self._parameter(name))
        elif builder.family in ("ordinal", "categorical", "cox"):
            subject = self._own("eta", *[word(name)] * bool(name), _I)
        else:
            subject = _linked(builder.link, self._mean)
        terms = [term for block in predictor.blocks for term in self._shared(prefix, block)]
        terms += [term for effects in predictor.effects for term in self._varying(prefix, effects)]
        terms += [_special(call) for call, _ in predictor.specials]
        terms += map(_column, predictor.offsets)
        return Line(subject, EQUALS, typeset.joined(terms or [sign("0")], _PLUS), sign(""))

    def _shared(self, prefix: str, block: Block) -> Iterator[Math]:
        if (name := self._builder.variables.coefficients.get((prefix, block.term))) is None:
            return
        beta = self._numbered("beta", name, is_intercept=not (prefix or block.term))
        if len(block.cells) == 1:
            yield self._times(beta, block.variables, block.cells[0])
            return
        factors = [_column(variable.tree) for variable in block.variables if variable.has_levels]
        self._has_levels |= bool(factors)
        beta = _LOOKUP.of(beta, typeset.joined(factors)) if factors else beta
        is_vector = any(variable.kind == "basis" for variable in block.variables)
        numbers = [_column(variable.tree) for variable in block.variables if not variable.has_levels]
        yield typeset.joined([typeset.TRANSPOSED.of(beta) if is_vector else beta, *numbers], _BESIDE)

    def _times(self, coefficient: Math, variables: Sequence[Variable], places: Iterable[int]) -> Math:
        """With one column of a term."""
        parts = [coefficient]
        for variable, place in zip(variables, places):
            if variable.kind == "number":
                parts.append(_column(variable.tree))
                continue
            label = word(self._frame.labels(variable)[place])
            of_basis = typeset.subscripted(word(spell(variable.tree)), [_I, label])
            is_indicator = variable.has_levels and not variable.sums_to_zero
            parts.append(_INDICATOR.of(_column(variable.tree), label) if is_indicator else of_basis)
        return typeset.joined(parts, _BESIDE)

    def _varying(self, prefix: str, effects: Effects) -> Iterator[Math]:
        names = EffectNames.of(self._frame, effects.blocks, effects.group, prefix).effects
        if names[0] not in self._symbols:
            members = members_with(self._builder.variables, effects, prefix)
            self._add_group(EffectNames.together(self._frame, members), effects.correlated, effects.cov)
        group = typeset.joined(map(_column, effects.group))
        columns = [(block.variables, cell) for block in effects.blocks for cell in block.cells]
        for name, column in zip(names, columns):
            yield self._times(_LOOKUP.of(self._symbols[name], group), *column)

    def _add_group(self, naming: EffectNames, is_correlated: bool, cov: str | None) -> None:
        symbols = [self._numbered("u", name) for name in naming.effects]
        sds = [self._numbered("tau", f"sd({name})") for name in naming.effects]
        scope = sign("#0#1#2").of(word("for each group "), _J, word(f" of {naming.group}"))
        own = [_LOOKUP.of(symbol, _J) for symbol in symbols]
        if is_correlated and len(symbols) > 1:
            matrix = self._numbered("R", naming.joint_matrix)
            for name, pair in zip(naming.pairs, itertools.combinations(symbols, 2)):
                self._symbols[name] = typeset.call("cor", pair)
            scales = typeset.call("diag", sds)
            covariance = typeset.joined([scales, matrix, scales], _BESIDE)
            if cov is not None:
                covariance = typeset.call("kron", [covariance, word(cov)])
                own, scope = symbols, word(f"over the groups of {naming.group}")
            right = typeset.call("MultivariateNormal", [sign("0"), covariance])
            self._groups.append(Line(typeset.BRACKETS.of(typeset.joined(own)), DRAWN, right, scope))
        elif cov is not None:
            for symbol, sd in zip(symbols, sds):
                covariance = typeset.joined([_SQUARED.of(sd), word(cov)], _BESIDE)
                right = typeset.call("MultivariateNormal", [sign("0"), covariance])
                self._groups.append(Line(symbol, DRAWN, right, word(f"over the groups of {naming.group}")))
        else:
            normals = (typeset.call("Normal", [sign("0"), sd]) for sd in sds)
            self._groups += [Line(subject, DRAWN, right, scope) for subject, right in zip(own, normals)]

    def _priors(self, drawn: dict[str, Line]) -> Iterator[Line]:
        """Each with the name that its symbol has in the summary. An element may have a prior of its own."""
        variables = self._builder.variables
        for name, quantity in variables.in_order.items():
            owner = name if name in self._symbols else name.rpartition("[")[0]
            if owner not in self._symbols or owner in variables.kinds["effects"]:
                continue
            subject = sign("#0#1").of(self._symbols[owner], word(name[len(owner) :]))
            if line := drawn.get(name):
                yield line._replace(subject=subject)
            elif quantity.node.fixed:
                yield Line(subject, EQUALS, typeset.number(quantity.node.value.flat[0]), word(name))

    def _legend(self) -> Iterator[str]:
        additions = self._builder.specification.additions
        yield "Beside each prior is the parameter's name in the summary."
        specials = (its for predictor in self._builder.predictors.values() for its in predictor.specials)
        yield from dict.fromkeys(special.read(call).description(settled) for call, settled in specials)
        if correlation := residuals.of(self._builder.specification.statement):
            yield f"Rows are not independent: their residuals {correlation.description()}."
        for name in missing.imputed(self._builder.statement):
            yield f"mi({name}) is {name}, which is an unknown where it is missing."
        if horseshoes := " or ".join(map(repr, self._builder.variables.priors.horseshoes)):
            yield f"The coefficients that have no line share the regularised prior {horseshoes}."
        if self._has_levels:
            yield "A factor's coefficient is 0 at a level that the summary does not list."
        if any(x.sums_to_zero for block in self._builder.specification.blocks for x in block.variables):
            yield "Under sum contrasts, the last level's coefficient is instead minus the sum of the others."
        if self._builder.family == "cox":
            yield "The baseline hazard is a step function of time, with a value for each step."
        if "cens" in additions:
            marker = "Surv()" if "surv" in additions else spell(additions["cens"])
            yield f"Where {marker} marks censoring, the likelihood is that of an interval."
        if "entry" in additions:
            yield f"Each row's likelihood is conditional on survival to {spell(additions['entry'])}."
        if "weights" in additions:
            yield f"Each row's likelihood is raised to the power {spell(additions['weights'])}."


def _column(tree: Tree) -> Math:
    if isinstance(tree, float):
        return typeset.number(tree)
    text = spell(tree)
    is_sum = getattr(tree, "function", "") in ("+", "-", "*", "/", "^")
    return typeset.subscripted(word(f"({text})" if is_sum else text), [_I])


def _special(call: Call) -> Math:
    term = special.read(call)
    return arithmetic(term, term.tree, _column) if isinstance(term, nonlinear.Curve) else _column(call)


def _linked(link: str, parameter: Math) -> Math:
    if link == "inverse":
        return sign("1 / #0").of(parameter)
    return parameter if link == "identity" else typeset.call(link, [parameter])
