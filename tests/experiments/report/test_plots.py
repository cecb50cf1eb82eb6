from experiments.report.plots import LinePlot


def test_render_images_ignores_the_date(monkeypatch):
    plot, images = LinePlot("plot", "", {"_$a$": [{1: 2, 2: 3}]}, "x", "y"), []
    for timestamp in "1000000000", "2000000000":
        monkeypatch.setenv("SOURCE_DATE_EPOCH", timestamp)
        images.append(plot.render_images())
    assert images[0] == images[1]
