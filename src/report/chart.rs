//! Line, dot and bar charts as inline SVG. The style sheet colours them, so they follow the page into the dark.

use super::html::{Html, Tag, tag};

const WIDTH: f64 = 260.0;
const HEIGHT: f64 = 190.0;
/// How many series styles page.css has.
const STYLES: usize = 5;

pub(super) struct Series<'a> {
    pub(super) name: &'a str,
    /// Picks the colour and dashes. Give one thing the same number throughout a page.
    pub(super) style: usize,
    pub(super) points: Vec<(f64, f64)>,
}

pub(super) struct Bar<'a> {
    pub(super) name: &'a str,
    pub(super) style: usize,
    pub(super) value: f64,
}

/// Maps values to pixels, over a range that includes zero and ends on round ticks.
struct Axis {
    step: f64,
    /// The first and last tick, in steps.
    ends: [f64; 2],
    pixels: [f64; 2],
}

impl Axis {
    fn over(values: impl Iterator<Item = f64>, pixels: [f64; 2]) -> Self {
        let widen =
            |(low, high), value| (if value < low { value } else { low }, if value > high { value } else { high });
        let (low, high) = values.fold((0.0, 0.0), widen);
        let high = if high - low > 1e-300 { high } else { 1.0 };
        let rough = high / 5.0 - low / 5.0;
        let power = libm::pow(10.0, libm::log10(rough).floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= rough).unwrap_or(10.0) * power;
        Self { step, ends: [(low / step).floor(), (high / step).ceil()], pixels }
    }

    fn place(&self, value: f64) -> f64 {
        let ([first, last], [from, to]) = (self.ends, self.pixels);
        tenths(from + (to - from) * (value / self.step - first) / (last - first))
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        (self.ends[0] as i32..=self.ends[1] as i32).map(|tick| {
            let value = f64::from(tick) * self.step;
            let label = match self.step {
                _ if tick == 0 => "0".into(),
                1e-3..1e4 => format!("{value:.*}", -libm::log10(self.step).floor() as usize),
                _ => format!("{value:.1e}").replace(".0e", "e"),
            };
            (self.place(value), label)
        })
    }
}

fn tenths(pixels: f64) -> f64 {
    (pixels * 10.0).round() / 10.0
}

fn styled(name: &'static str, style: usize) -> Tag {
    tag(name).class(format!("series s{}", style % STYLES))
}

fn canvas(width: f64, height: f64, description: &str) -> Tag {
    tag("svg").set("viewBox", format!("0 0 {width} {height}")).set("role", "img").set("aria-label", description)
}

fn label(x: f64, y: f64, anchor: &'static str) -> Tag {
    tag("text").set("x", x).set("y", y).set("text-anchor", anchor)
}

/// Axes that fit `points`, and their titles, rules and ticks.
fn frame(x_title: &str, y_title: &str, points: &[(f64, f64)]) -> (Axis, Axis, Vec<Html>) {
    let ([left, right], [bottom, top]) = ([38.0, WIDTH - 14.0], [HEIGHT - 34.0, 22.0]);
    let xs = Axis::over(points.iter().map(|point| point.0), [left, right]);
    let ys = Axis::over(points.iter().map(|point| point.1), [bottom, top]);
    let mut parts = vec![
        label(0.0, 10.0, "start").with(y_title),
        label((left + right) / 2.0, HEIGHT - 4.0, "middle").with(x_title),
    ];
    for (y, text) in ys.ticks() {
        parts.push(tag("path").class("rule").set("d", format!("M{left} {y}H{right}")).with(""));
        parts.push(label(left - 5.0, tenths(y + 3.5), "end").with(text));
    }
    parts.extend(xs.ticks().map(|(x, text)| label(x, bottom + 15.0, "middle").with(text)));
    (xs, ys, parts)
}

fn finite(points: &[(f64, f64)]) -> Vec<(f64, f64)> {
    points.iter().copied().filter(|(x, y)| x.is_finite() && y.is_finite()).collect()
}

/// Points that are not finite are left out.
pub(super) fn dots(x_title: &str, y_title: &str, points: &[(f64, f64)]) -> Html {
    let (xs, ys, mut parts) = frame(x_title, y_title, &finite(points));
    let dot = |(x, y)| tag("circle").set("cx", xs.place(x)).set("cy", ys.place(y)).set("r", 1.3).with("");
    parts.push(styled("g", 0).set("opacity", 0.6).around(finite(points).into_iter().map(dot)));
    canvas(WIDTH, HEIGHT, &format!("{y_title} against {x_title}")).around(parts)
}

/// Points that are not finite are left out.
pub(super) fn lines(x_title: &str, y_title: &str, series: &[Series]) -> Html {
    let all: Vec<_> = series.iter().flat_map(|series| finite(&series.points)).collect();
    let (xs, ys, mut parts) = frame(x_title, y_title, &all);
    for series in series {
        let points: Vec<_> = finite(&series.points).into_iter().map(|(x, y)| (xs.place(x), ys.place(y))).collect();
        let path: Vec<_> = points.iter().map(|(x, y)| format!("{x},{y}")).collect();
        let line = tag("polyline").set("points", path.join(" ")).with("");
        // The dot keeps a series of one point visible.
        let end = points.last().map(|&(x, y)| tag("circle").set("cx", x).set("cy", y).set("r", 2.5).with(""));
        parts.push(styled("g", series.style).around([tag("title").with(series.name), line].into_iter().chain(end)));
    }
    canvas(WIDTH, HEIGHT, &format!("{y_title} against {x_title}")).around(parts)
}

/// Names each style, for the line charts that follow it.
pub(super) fn legend<'a>(entries: impl IntoIterator<Item = (&'a str, usize)>) -> Html {
    tag("ul").class("legend").around(entries.into_iter().map(|(name, style)| {
        let sample = styled("g", style).with(tag("polyline").set("points", "0,4 28,4").with(""));
        tag("li").around([tag("svg").set("viewBox", "0 0 28 8").set("aria-hidden", true).with(sample), name.into()])
    }))
}

/// Horizontal bars from zero, each with its name and its value as `show` writes it.
pub(super) fn bars(description: &str, bars: &[Bar], show: fn(f64) -> String) -> Html {
    const PITCH: f64 = 30.0;
    let longest = bars.iter().map(|bar| bar.value).max_by(f64::total_cmp).unwrap_or_default();
    let rows = bars.iter().enumerate().map(|(at, bar)| {
        let (y, share) = (at as f64 * PITCH, bar.value / longest);
        let length = if share > 0.0 { tenths(WIDTH * share) } else { 0.0 };
        styled("g", bar.style).around([
            label(0.0, y + 12.0, "start").with(bar.name),
            label(WIDTH, y + 12.0, "end").class("value").with(show(bar.value)),
            tag("rect").set("y", y + 17.0).set("width", length).set("height", 7).set("rx", 2).with(""),
        ])
    });
    canvas(WIDTH, bars.len() as f64 * PITCH, description).around(rows)
}
