//! A bar chart of each workload's ratios, as SVG.

use crate::benchmark::Times;
use std::fmt::Write;

const ROW: usize = 22;
/// The x coordinate of a ratio of one. The scale is logarithmic.
const ORIGIN: f64 = 130.0;
const DOUBLING: f64 = 64.0;
const DOUBLINGS: u32 = 9;
const SERIES: [(&str, &str); 2] = [("steady", "#1f6fb5"), ("cold", "#e8a33d")];

pub fn chart(ratios: &[(&str, Times)]) -> Result<String, std::fmt::Error> {
    let x_of = |ratio: f64| ORIGIN + DOUBLING * ratio.log2();
    let (top, bottom) = (2 * ROW, (ratios.len() + 2) * ROW);
    let (width, height) = (x_of(f64::from(1 << DOUBLINGS)) + 40.0, bottom + ROW);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' font-family='sans-serif' \
         font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n\
         <text x='8' y='{ROW}' font-weight='bold'>Times as fast as the better peer</text>\n"
    );
    for (at, (name, color)) in SERIES.into_iter().enumerate() {
        writeln!(svg, "<text x='{}' y='{ROW}' font-weight='bold' fill='{color}'>■ {name}</text>", 300 + 80 * at)?;
    }
    for ratio in (0..=DOUBLINGS).map(|doublings| 1 << doublings) {
        let x = x_of(ratio.into());
        writeln!(svg, "<path d='M{x} {top}V{bottom}' stroke='#ddd'/>")?;
        writeln!(svg, "<text x='{x}' y='{}' text-anchor='middle'>{ratio}×</text>", bottom + 14)?;
    }
    for ((name, ratios), y) in ratios.iter().zip((top..).step_by(ROW)) {
        writeln!(svg, "<text x='8' y='{}'>{name}</text>", y + 15)?;
        for (at, (&ratio, (_, color))) in ratios.iter().zip(SERIES).enumerate() {
            let (x, y) = (x_of(ratio), y + 7 + 8 * at);
            writeln!(svg, "<path d='M{ORIGIN} {y}H{x:.0}' stroke='{color}' stroke-width='8'/>")?;
        }
    }
    Ok(svg + "</svg>\n")
}
