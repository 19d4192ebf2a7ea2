//! The engine's zone.

use std::time::Duration;

use thresher::model::{Activity, Event, Process, Timer, Trigger};
use thresher::{InstanceFilter, Paging};

use crate::{Site, advance};

#[tokio::test]
async fn v4_cron_and_now_are_in_the_engines_zone() {
    let engine = Site::new().builder().zone("Asia/Tokyo".parse().unwrap()).build().await.unwrap();
    let daily = |hour| Trigger::Timer(Timer::every(&format!("0 {hour} * * *")));
    let process = Process::builder("p")
        .then(Event::start("start").with(daily(10)))
        .then(Event::catch("wait", daily(11)))
        .then(Activity::script("note", "at", "string(now())"));
    engine.deploy(process.build().unwrap()).await.unwrap();
    advance(&engine, Duration::from_secs(26 * 3600)).await;

    let mut ends = Vec::new();
    for it in engine.instances(&InstanceFilter::default(), Paging::ALL).await.unwrap().items {
        let at: String = engine.instance(it.id).outcome().await.unwrap().get("at").unwrap();
        ends.push((it.started.to_string(), at));
    }
    ends.sort();
    let day = |day| {
        (format!("1970-01-0{day}T01:00:00Z"), format!("1970-01-0{day}T11:00:00+09:00[Asia/Tokyo]"))
    };
    assert_eq!(ends, [day(1), day(2)]);
}
