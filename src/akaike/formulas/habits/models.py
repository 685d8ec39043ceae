"""Translate the parts of R's formulas that are options and methods of a model here, and raise."""

import re

from akaike.errors import ModelError
from akaike.formulas.habits.functions import in_expression, in_terms
from akaike.formulas.habits.text import NAME, Call, Translation, between, is_name, quoted, split


class _Regression(Translation):
    """Also collects the rest of a call of ``regression``, each part as Python."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.family = "family"
        self.options: dict[str, str] = {}
        self.per = ""
        self.varied: dict[str, str] = {}

    def column(self, option: str, given: str) -> None:
        """Set an option that takes a column, which the user must make if it is an expression."""
        if is_name(given):
            self.options[option] = quoted(self.word(given))
        else:
            self.options[option] = quoted(option)
            self.notes.append(f"First make a column {option!r} that holds {given}.")

    def call(self, formula: str) -> str:
        if not (self.options or self.per or self.varied):
            return self.code(formula)
        arguments = ", ".join([self.code(formula), self.family, *_keywords(self.options)])
        per = f".per({self.per})" if self.per else ""
        vary = f".vary({', '.join(_keywords(self.varied))})" if self.varied else ""
        return f"regression({arguments}){per}{vary}"


def _keywords(values: dict[str, str]) -> list[str]:
    return [f"{name}={value}" for name, value in values.items()]


def check_formula(text: str) -> None:
    """Raise if a regression's formula has habits of R."""
    advice = _Regression(text)
    sides = between(advice.text, "~")
    if len(sides) != 2:
        return
    left, right = _response(sides[0], advice), _right_side(sides[1], advice)
    if [left, right] != sides:
        raise _refusal(text, advice.call(f"{left} ~ {right}"), advice)


def check_terms(text: str) -> None:
    """Raise if a formula without a response has habits of R."""
    advice = Translation(text)
    if (terms := in_terms(advice.text, advice)) != advice.text:
        raise _refusal(text, advice.code(terms), advice)


def check_expression(text: str) -> None:
    """Raise if an expression of columns has habits of R."""
    advice = Translation(text)
    if (expression := in_expression(advice.text, advice)) != advice.text:
        raise _refusal(text, advice.code(expression), advice)


def _refusal(text: str, ours: str, advice: Translation) -> ModelError:
    notes = [advice.restored(note) for note in dict.fromkeys(advice.notes)]
    return ModelError(" ".join([f"{text!r} is written as in R. Here it is {ours}.", *notes]))


def _response(left: str, advice: _Regression) -> str:
    if (translated := in_terms(left, advice)) != left:  # a response has no contrasts
        left = translated.replace(", contr.poly", "")
    call = Call.of(left)
    if not call or call.name not in ("Surv", "cbind"):
        return left
    response = _survival(call, advice) if call.name == "Surv" else _successes(call, advice)
    return response if is_name(response) or Call.of(response) else f"I({response})"


def _survival(call: Call, advice: _Regression) -> str:
    time, second, third = call.arguments("time", "time2", "event")
    kind = advice.word(call.keywords.get("type", ""))
    if kind == "interval2":
        advice.column("upper", second)
        advice.notes.append(f"An open end is -inf in {time} and inf in {second}, and not NA.")
        return time
    if kind in ("left", "interval"):
        advice.options["upper"] = quoted("upper")
        advice.notes.append(
            f"First make columns 'lower' and 'upper' that hold the ends between which {time} lies: "
            "equal where it is exact, and with -inf or inf for an open end."
        )
        return "lower"
    if second and third:
        advice.column("entry", time)
        time = second
    if event := third or second:
        advice.column("event", event)
        advice.notes.append("The event is 1 where it was seen, and 0 where the time is censored.")
    return time


def _successes(call: Call, advice: _Regression) -> str:
    counts = [*call.positional, *call.keywords.values()]
    if len(counts) != 2:
        raise ModelError(
            "A formula has one response. For counts of several outcomes, give each outcome a row "
            'and use regression("outcome ~ ...", "multinomial", weights="count").'
        )
    successes, failures = counts
    rest = re.fullmatch(rf"({NAME})\s*-\s*{re.escape(successes)}", failures)
    advice.family = quoted("binomial")
    advice.column("trials", rest[1] if rest else f"{successes} + {failures}")
    return successes


def _right_side(right: str, advice: _Regression) -> str:
    parts = between(right, "|")
    if len(parts) == 2 and all(parts):
        right, zero = parts[0], in_terms(parts[1], advice)
        advice.options["zero"] = quoted("inflated")
        if zero != "1":
            advice.varied["zero"] = advice.code(zero)
        advice.notes.append(
            'For a hurdle model write zero="hurdle". If the terms after | are for another '
            "parameter, such as a precision, leave out zero= and name that parameter in vary. A "
            "random effect has brackets of its own, as in y ~ x + (1 | g)."
        )
    terms = split(right, "+-")
    kept = [term for term in terms if not _is_taken_out(term, advice)]
    if kept != terms:
        right = "".join(kept).strip().removeprefix("+").strip() or "1"
    return in_terms(right, advice)


def _is_taken_out(term: str, advice: _Regression) -> bool:
    """Turn a term into an option or a method, if that is what it is here."""
    call = Call.of(term.removeprefix("+").strip())
    if not call or not call.positional:
        return False
    first = call.positional[0]
    if call.name == "offset":
        earlier = advice.options.get("offset")
        offset = in_expression(first, advice)
        advice.options["offset"] = advice.code(f"{earlier[1:-1]} + {offset}" if earlier else offset)
    elif call.name == "cluster":
        advice.per = quoted(advice.word(first))
        advice.notes.append("The fit's robust_se is then clustered.")
    elif call.name == "strata":
        advice.varied["shape"] = advice.code(in_terms(term.removeprefix("+").strip(), advice))
        advice.notes.append(
            "As in survreg, that gives each stratum its own shape, which is sdlog in a lognormal."
        )
    return call.name in ("offset", "cluster", "strata")
