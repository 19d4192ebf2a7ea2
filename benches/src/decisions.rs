//! A fan-out of business rule tasks.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::Serialize;
use thresher::model::{Activity, DecisionCall, Job, MultiInstance, Process};
use thresher::{Bundle, Engine};

const BANDS: i64 = 10;
const CHANNELS: [&str; 2] = ["shop", "web"];

#[derive(Serialize)]
struct Orders {
    items: Vec<i64>,
    channel: &'static str,
}

/// A rule for each band of `n` in each channel. It is `UNIQUE`, so all twenty are tried each time.
fn table(band_width: i64) -> String {
    let rule = |(number, (band, channel)): (i64, (i64, &str))| {
        let (start, end) = (band * band_width, (band + 1) * band_width);
        format!(
            "<rule><inputEntry><text>[{start}..{end})</text></inputEntry>\
             <inputEntry><text>\"{channel}\"</text></inputEntry>\
             <outputEntry><text>{number}</text></outputEntry></rule>"
        )
    };
    let cells = (0..BANDS).flat_map(|band| CHANNELS.map(|channel| (band, channel)));
    let rules: String = (0..).zip(cells).map(rule).collect();
    format!(
        r#"<definitions xmlns="https://www.omg.org/spec/DMN/20230324/MODEL/">
        <decision id="fee"><decisionTable hitPolicy="UNIQUE">
        <input><inputExpression><text>n</text></inputExpression></input>
        <input><inputExpression><text>channel</text></inputExpression></input>
        <output name="fee"/>{rules}</decisionTable></decision></definitions>"#
    )
}

pub(crate) async fn fan_out(width: usize) -> Result<Duration> {
    let (width, band_width) = (width as i64, width as i64 / BANDS + 1);
    let task = Activity::job("work", Job::on("fee").decided(DecisionCall::new(Some("fee".into()))));
    let each = MultiInstance::over("items", "n").collect("results", "fee");
    let process = Process::builder("wide").then(task.multi_instance(each)).build()?;
    let engine = Engine::builder().build().await?;
    engine.deploy(Bundle::new().model(process).file("fee.dmn", table(band_width))).await?;
    let orders = Orders { items: (0..width).collect(), channel: CHANNELS[1] };
    let start = Instant::now();
    let results: Vec<i64> = engine.start("wide", orders).await?.outcome().await?.get("results")?;
    let time = start.elapsed();
    engine.shutdown().await;
    ensure!(results.into_iter().eq((0..width).map(|n| n / band_width * 2 + 1)), "wrong results");
    Ok(time)
}
