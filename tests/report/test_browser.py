from pathlib import Path

import numpy as np
from support import Bowl, minimize

import parsimo as ps
from parsimo.report.words import number

NASTY = "</script><script>alert(1)</script><b>$x$ %{y} &amp; {{ 1 }}"

#: Where on the screen a chart draws the middle point of a trial.
PLACE = """(chart, trial) => {
    const trace = chart.data.find((trace) => trace.customdata?.includes(trial));
    const i = (trace.customdata.indexOf(trial) + trace.customdata.lastIndexOf(trial)) >> 1;
    const { xaxis, yaxis } = chart._fullLayout, box = chart.getBoundingClientRect();
    return [box.x + xaxis._offset + xaxis.d2p(trace.x[i]), box.y + yaxis._offset + yaxis.d2p(trace.y[i])];
}"""


def click_trial(page, section, trial):
    chart = page.locator(f"{section} .chart")
    chart.scroll_into_view_if_needed()
    place = chart.evaluate(PLACE, int(trial))
    page.mouse.move(*place)
    chart.locator(".hovertext").wait_for()
    page.mouse.click(*place)
    page.locator(f"{section} .which b").get_by_text(f"Trial {trial}", exact=True).wait_for()


def exact_values(page, section):
    lines = page.locator(f"{section} .exact pre").text_content().splitlines()
    return dict(line.rsplit(" = ", 1) for line in lines)


def table_column(page, number):
    return page.locator(f"#evaluations .wide tbody td:nth-child({number})").all_inner_texts()


def test_lines_can_be_picked_with_many_objectives(opened):
    problem = ps.Problem.from_function(lambda x: [*[x[0]] * 9, 1 - x[0]], [(0, 1)], n_obj=10)
    result = minimize(problem, 6)
    page = opened(result)
    other = result.front[result.front.id != result.answer.id[0]][-1:]
    click_trial(page, "#answer", other.id[0])
    assert page.locator("#answer .objectives strong").all_inner_texts() == [number(f) for f in other.F[0]]


def test_a_pick_shows_its_design_and_users_text_stays_text(opened):
    names = [f"{letter}{NASTY}" for letter in "abc"]

    def simulate(**design):
        x = design[NASTY]
        if x > 0.85:
            raise ps.EvaluationFailed(NASTY, log=NASTY)
        return dict(zip(names, [x, x**2, (x - 0.5) ** 2], strict=True)) | {f"note{NASTY}": NASTY}

    a, b, c = (f"`{name}`" for name in names)
    variables = {NASTY: ps.Real(0, 1), "kind": ps.Choice([NASTY, "<img src=x>"])}
    problem = ps.Problem(
        simulate, variables, minimize=[a, c], maximize=b, constraints=f"{a} <= 2", name=NASTY
    )
    result = minimize(problem, 22)
    page = opened(result)
    other = result.front[[result.front.F[:, 0].argmin()]]
    assert other.id != result.answer.id
    click_trial(page, "#answer", other.id[0])
    shown = exact_values(page, "#answer")
    assert (float(shown[NASTY]), shown["kind"]) == (other[0][NASTY], other[0]["kind"])
    (margin,) = result.margins(other)
    cells = page.locator("#answer .limits td").all_inner_texts()
    assert cells[:3] == [margin.limit, number(margin.value), number(margin.margin)]
    ring = page.locator("#answer .chart").evaluate("chart => chart.data.at(-1)")
    assert [*ring["x"], *ring["y"]] == other.F[0, :2].tolist()

    start = "`a</script><script>alert(1)</script><b>$x$ %{y} &amp;"
    assert page.text_content("#answer .xtitle").startswith(start)
    assert start in page.text_content("#answer .hovertext")
    for part in ("header", "#answer .variables", "#limits", "#failures", "#importance", "#evaluations tbody"):
        assert NASTY in page.text_content(part), part
    assert page.locator("img, b:has-text('$x$'):not(header b)").count() == 0
    page.click("#answer .tabs button:last-child")
    page.locator("#answer .xtitle", has_text="`c</script>").wait_for()

    page.click("#answer .back")
    assert page.inner_text("#answer .which b") == f"Trial {result.answer.id[0]}"

    page.goto("about:blank")
    page.set_content(result._repr_html_())
    assert NASTY in page.inner_text(".variables") and page.locator("script, img").count() == 0


def test_the_table_sorts_filters_and_picks_when_nothing_is_feasible(opened):
    def simulate(x, n):
        return {"y": x * 10.0**n, "z": np.nan if n == 2 else x}

    variables = {"x": ps.Real(1e-3, 1, log=True), "n": ps.Integer(-7, 9)}
    result = minimize(ps.Problem(simulate, variables, maximize="y", constraints="z >= 2"), 40)
    page = opened(result)
    assert page.inner_text("h1") == "No design meets every limit"
    assert "z >= 2" in page.inner_text(".lead") and "never met" in page.inner_text("#limits")

    y = np.sort(result.history.F[:, 0])
    for expected in (y[:15], y[::-1][:15]):
        page.click("#evaluations th.objective")
        assert table_column(page, 3) == [number(value) for value in expected]
    page.click("#next")
    assert table_column(page, 3)[0] == number(y[-16])
    page.select_option("#evaluations select", label="failed")
    assert set(map(int, table_column(page, 1))) == set(result.history.failures)
    page.click("#evaluations .wide tbody tr")
    assert page.inner_text("#evaluations .reason") == "z is nan"
    assert page.inner_text("#evaluations .limits .word") == "no value"
    assert page.inner_text("#answer .which b") == f"Trial {result.answer.id[0]}"


def test_a_study_without_any_success_says_why(opened):
    study = ps.Study(Bowl().problem(), 10, "random", study="running.db")
    trials = study.ask(3)
    assert opened(ps.load("running.db")).inner_text("h1") == "No result yet"

    for trial in trials:
        study.tell(trial, failed=f"no licence after {trial.id} tries")
    page = opened(ps.load("running.db"))
    assert page.inner_text("h1") == "No evaluation has succeeded"
    assert page.inner_text("#failures summary").split()[:3] == ["3", "no", "licence"]
    page.click("#evaluations .wide tbody tr")
    assert float(exact_values(page, "#evaluations")["x1"]) == trials[0]["x1"]


def test_a_large_study_stays_small_and_keeps_its_best(opened):
    problem = ps.Problem.from_function(lambda X: X[:, :2], [(0, 1)] * 20, 2, vectorized=True)
    result = minimize(problem, 100_000)
    page = opened(result)
    assert page.locator(".point").count() < 5_000
    best = np.sort(result.front.F[:, 0])[:15]
    assert table_column(page, 3)[: len(best)] == [number(value) for value in best]
    assert "of the 100,000" in page.inner_text("#evaluations .note")
    assert Path("report.html").stat().st_size < 20e6
