"""Translate R's functions and operators within the terms of a formula."""

import re

from akaike.errors import ModelError
from akaike.formulas.habits.text import NAME, Call, Translation, between, closing

_GROUP = re.compile(rf"(?:\w+::)?({NAME})\s*\(|[({{[]")  # a call, or a bracket by itself
_IN_NUMPY = {
    "ifelse": "where",
    "pmin": "minimum",
    "pmax": "maximum",
    "ceiling": "ceil",
    **{name: name for name in ("floor", "sign", "expm1", "tanh", "mean", "median")},
}
_WAVES = ("sin", "cos", "tan")
_FACTORS = ("factor", "as.factor", "as.character", "strata")
# What R writes within a function's arguments, and Python's way.
_OPERATORS = {
    r"\^": "**",
    r"%/%": "//",
    r"%%": "%",
    rf"!(?=\s*(\(|{NAME}\s*($|[&|,)])))": "~",
    rf"({NAME})\s*%in%\s*(\[[^]]*\])": r"\1.isin(\2)",
    r"\bTRUE\b|(?<=raw=)T\b|(?<=raw = )T\b": "True",
    r"\bFALSE\b|(?<=raw=)F\b|(?<=raw = )F\b": "False",
}
_SMOOTH_DF = 4  # of the spline that stands in for a smooth term, as for s() in R's package gam


def in_terms(text: str, translation: Translation) -> str:
    """Translate terms, which are joined by the operators of a formula."""
    text = _in_groups(text, translation, is_python=False)
    text = re.sub(rf"({NAME})\s*%in%\s*(\[[^]]*\])", r"I(\1.isin(\2))", text)
    return re.sub(r"\s*%in%\s*", ":", text)


def in_expression(text: str, translation: Translation) -> str:
    """Translate what Python evaluates, such as the arguments of a function."""
    text = _in_groups(text, translation, is_python=True)
    if "^" in text:
        translation.notes.append("In Python ^ is not a power.")
    for pattern, replacement in _OPERATORS.items():
        text = re.sub(pattern, replacement, text)
    return text


def _in_groups(text: str, translation: Translation, is_python: bool) -> str:
    """Translate what is in each pair of brackets, and then the call that it belongs to."""
    done, text = "", re.sub(rf"{NAME}\$", "", text)  # table$column
    while (head := _GROUP.search(text)) and (end := closing(text, head.end() - 1)):
        inner = text[head.end() : end]
        if is_python or head[0] != "(":
            inner = in_expression(inner, translation)
        elif len(sides := between(inner, "|")) > 1:
            raise _misplaced_random_term(text[head.start() : end + 1], sides[-1], translation)
        else:
            inner = in_terms(inner, translation)
        group = head[0] + inner + text[end]
        call = Call.of(group)
        done += text[: head.start()] + ((call and _function(call, inner, translation)) or group)
        text = text[end + 1 :]
    return done + text


def _misplaced_random_term(term: str, groups: str, translation: Translation) -> ModelError:
    group = next(iter(re.findall(NAME, groups)), "group")
    return ModelError(
        f"{translation.restored(term)} is not how a random effect is written here. Add it as "
        f"a term of its own, as in x + (1 | {translation.restored(group)})."
    )


def _function(call: Call, inner: str, translation: Translation) -> str | None:
    """Return our way to write a call, or None if it stays. ``inner`` is all its arguments."""
    x, second = call.arguments("x", "")
    match call.name:
        case name if name in _IN_NUMPY:
            return f"np.{_IN_NUMPY[name]}({inner})"
        case name if name in _WAVES:
            return f"np.{name}({_constants(inner)})"
        case "sd":
            return f"np.std({x}, ddof=1)"
        case "c":
            return f"[{_constants(inner)}]"
        case "log" if base := call.arguments("x", "base")[1]:
            return f"log{base}({x})" if base in ("2", "10") else f"I(log({x}) / log({base}))"
        case "as.numeric":
            return f"I(1.0 * ({x}))"
        case "ns" | "rcs" | "s" | "pspline":
            return _spline(call, translation)
        case "frailty" | "Error":
            raise _misplaced_random_term(f"{call.name}({inner})", x, translation)
        case "offset":
            raise ModelError(
                f"Only a regression has an offset, which it takes as offset={translation.code(x)} "
                "and not in a formula."
            )
        case "cut" if (breaks := call.keywords.get("breaks", second)).startswith("["):
            is_closed_above = call.keywords.get("right") not in ("False", "F")
            return f"C(np.digitize({x}, {breaks}, right={is_closed_above}))"
    return _factor(call, translation)


def _constants(text: str) -> str:
    return re.sub(r"(?<![\w.])(pi|Inf)\b", lambda match: f"np.{match[0].lower()}", text)


def _factor(call: Call, translation: Translation) -> str | None:
    x = call.arguments("x")[0]
    inner = Call.of(x)
    if inner and inner.name == "C":  # as in relevel(factor(g))
        x = inner.arguments("x")[0]
    levels = call.arguments("x", "levels")[1]
    listed = f", levels={levels}" if levels.startswith("[") else ""
    match call.name:
        case "interaction" | "strata" if len(call.positional) > 1:
            return ":".join(f"C({each})" for each in call.positional)
        case "ordered" | "as.ordered":
            return f"C({x}, contr.poly{listed})"
        case name if name in _FACTORS:
            return f"C({x}{listed})"
        case "relevel":
            base = call.arguments("x", "ref")[1]
            # R knows a level by its text, even where the column has numbers.
            if inner and re.fullmatch(r"-?[\d.]+", translation.word(base)):
                base = translation.word(base)
            translation.notes.append("base= is a value of the column, not a position.")
            return f"C({x}, contr.treatment(base={base}))"
    return None


def _spline(call: Call, translation: Translation) -> str:
    """Return a natural cubic spline. Unless it is centred, formulaic's repeats the intercept."""
    x, size = call.arguments("x", "df")
    if translation.word(call.keywords.get("bs", "")) == "re":
        raise _misplaced_random_term(f"s({x}, bs='re')", x, translation)
    if call.name == "ns" and "knots" in call.keywords:
        knots = call.keywords["knots"]
        settings = f"knots=[{knots}]" if re.fullmatch(r"-?[\d.]+", knots) else f"knots={knots}"
    elif call.name == "ns" and size in ("", "1"):  # a straight line, which cr cannot make
        return f"I({x})"
    elif call.name == "ns":
        settings = f"df={size}"
        if size.isdigit():
            shares = ", ".join(f"{knot} / {size}" for knot in range(1, int(size)))
            translation.notes.append(
                "cr puts its knots at quantiles of the distinct values. Where values repeat, R's "
                f"are knots=np.quantile({x}, [{shares}]), in place of {settings}."
            )
    elif call.name == "rcs":
        settings = f"df={int(size) - 1 if size.isdigit() else _SMOOTH_DF}"
        translation.notes.append("cr has as many knots as rcs, but at evenly spaced quantiles.")
    else:
        settings = f"df={size if size.isdigit() and int(size) else _SMOOTH_DF}"
        translation.notes.append("No spline here is penalised, so compare several values of df.")
    ends = call.keywords.get("Boundary.knots", "")
    if len(bounds := between(ends[1:-1], ",")) == 2 and ends.startswith("["):
        settings += f", lower_bound={bounds[0]}, upper_bound={bounds[1]}"
    return f"cr({x}, {settings}, constraints='center')"
