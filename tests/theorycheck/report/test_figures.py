from theorycheck.report import Chart, Panel
from theorycheck.report.figures import Drawing


def drawing(label):
    def draw(ax):
        ax.set(xlabel=label, ylabel=label)
        ax.set_yticks([0.5], [label])

    return Drawing(Chart("chart", "Title", [Panel(label, draw)]))


def test_what_the_font_lacks_is_left_as_text_for_the_browser():
    assert "体重の変化</text>" in drawing("体重の変化").panel_svgs()[0].decode()
    assert b"</text>" not in drawing("weight").panel_svgs()[0]


def test_long_labels_stay_inside_the_figure():
    chart = drawing("change in body weight since the first visit, " * 5)
    chart.png()
    drawn, page = chart._whole.get_tightbbox(), chart._whole.bbox_inches
    assert page.contains(*drawn.min) and page.contains(*drawn.max)
