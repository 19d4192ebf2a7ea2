//! Holds each indexed search against a plain scan that asks every instance.

use std::collections::{BTreeMap, BTreeSet};

use thresher::{
    Direction, Engine, IncidentFilter, InstanceFilter, InstanceOrder, InstanceState, Job,
    JobFilter, JobStatus, Name, Paging, Summary, TaskFilter, TaskOrder,
};

use crate::Checked;
use crate::violation::ensure_eq;

/// All that a list has, read two at a time.
macro_rules! listed {
    ($engine:ident.$list:ident / $count:ident($filter:expr)) => {{
        let (filter, mut ids, mut paging) = ($filter, Vec::new(), Some(Paging::first(2)));
        while let Some(next) = paging {
            let page = $engine.$list(&filter, next).await?;
            ids.extend(page.items.iter().map(|it| it.id));
            paging = page.next.map(|cursor| next.after(cursor));
        }
        ensure_eq!($engine.$count(&filter).await?, ids.len() as u64, "the count of {filter:?}");
        ids
    }};
}

/// The engine is at rest.
pub(super) async fn agree_with_a_scan(engine: &Engine) -> Checked {
    let mut instances = Vec::new();
    for root in engine.instances(&InstanceFilter::default(), Paging::ALL).await?.items {
        instances.extend(
            engine.instances(&InstanceFilter::default().in_tree(root.id), Paging::ALL).await?.items,
        );
    }
    instances.sort_by_key(|it| std::cmp::Reverse((it.started, it.id.numbers())));
    by_fields(engine, &instances).await?;
    by_content(engine, &instances).await?;
    jobs(engine, &instances).await?;
    tasks_and_incidents(engine).await
}

async fn ensure_finds(
    engine: &Engine,
    filter: InstanceFilter,
    wanted: impl Iterator<Item = &Summary>,
) -> Checked {
    let found = listed!(engine.instances / count_instances(filter.clone().with_called()));
    ensure_eq!(found, Vec::from_iter(wanted.map(|it| it.id)), "the instances of {filter:?}");
    Ok(())
}

async fn by_fields(engine: &Engine, all: &[Summary]) -> Checked {
    let any = InstanceFilter::default;
    for (process, state) in all
        .iter()
        .map(|it| ((&it.process, it.state.as_str()), it.state))
        .collect::<BTreeMap<_, _>>()
    {
        let wanted = all.iter().filter(|it| it.process == *process.0 && it.state == state);
        ensure_finds(engine, any().process(process.0.clone()).state(state), wanted).await?;
    }
    let Some(middle) = all.get(all.len() / 2).map(|it| it.started) else { return Ok(()) };
    ensure_finds(engine, any().started(..middle), all.iter().filter(|it| it.started < middle))
        .await?;
    let mut ended: Vec<_> = all.iter().filter(|it| it.ended >= Some(middle)).collect();
    ended.sort_by_key(|it| (it.ended, it.id.numbers()));
    ensure_finds(
        engine,
        any().finished(middle..).sorted(InstanceOrder::End, Direction::Ascending),
        ended.into_iter(),
    )
    .await
}

async fn by_content(engine: &Engine, all: &[Summary]) -> Checked {
    let (mut variables, mut places) = (Vec::new(), BTreeMap::<Name, Vec<&Summary>>::new());
    for summary in all.iter().filter(|it| !it.repeated) {
        variables.push((summary, engine.instance(summary.id).variables().await?));
        if summary.state == InstanceState::Active {
            let occupancy = engine.instance(summary.id).occupancy().await?.into_iter();
            occupancy
                .filter(|it| it.1.tokens > 0)
                .for_each(|(element, _)| places.entry(element).or_default().push(summary));
        }
    }
    let scalars = variables
        .iter()
        .flat_map(|(_, own)| own.iter())
        .filter(|(_, it)| it.as_list().is_none() && it.as_map().is_none());
    for (name, value) in scalars.collect::<BTreeMap<_, _>>().into_iter().take(6) {
        let wanted =
            variables.iter().filter(|(_, own)| own.get(name) == Some(value)).map(|it| it.0);
        ensure_finds(engine, InstanceFilter::default().having(name.clone(), value.clone()), wanted)
            .await?;
    }
    for (element, wanted) in places {
        ensure_finds(engine, InstanceFilter::default().at_elements([element]), wanted.into_iter())
            .await?;
    }
    let mut tokens = BTreeMap::<_, BTreeMap<Name, u64>>::new();
    for summary in all.iter().filter(|it| it.state == InstanceState::Active) {
        for (element, own) in engine.instance(summary.id).occupancy().await? {
            *tokens.entry(summary.definition).or_default().entry(element).or_default() +=
                own.tokens;
        }
    }
    for (definition, wanted) in tokens {
        let found = engine
            .occupancy(definition)
            .await?
            .into_iter()
            .map(|(element, it)| (element, it.tokens));
        ensure_eq!(BTreeMap::from_iter(found), wanted, "the tokens of {definition:?}");
    }
    Ok(())
}

async fn jobs(engine: &Engine, instances: &[Summary]) -> Checked {
    let mut all = Vec::new();
    for root in instances.iter().filter(|it| it.id.is_root() && it.state == InstanceState::Active) {
        all.extend(engine.instance(root.id).jobs(0, usize::MAX).await?);
    }
    let is_held = |job: &Job| matches!(job.status, JobStatus::Locked(_) | JobStatus::Paused(_));
    let topics = all.iter().map(|it| Some(it.topic.clone())).chain([None]).collect::<BTreeSet<_>>();
    for (topic, held) in topics.iter().flat_map(|topic| [(topic, false), (topic, true)]) {
        let filter = topic.iter().cloned().fold(JobFilter::default().held(held), JobFilter::topic);
        let wanted = all.iter().filter(|it| {
            is_held(it) == held && topic.as_ref().is_none_or(|topic| *topic == it.topic)
        });
        let found = BTreeSet::from_iter(listed!(engine.jobs / count_jobs(filter.clone())));
        ensure_eq!(found, BTreeSet::from_iter(wanted.map(|it| it.id)), "the jobs of {filter:?}");
    }
    Ok(())
}

async fn tasks_and_incidents(engine: &Engine) -> Checked {
    let tasks = engine.tasks(&TaskFilter::default(), Paging::ALL).await?.items;
    for task in tasks.iter().step_by(tasks.len() / 3 + 1) {
        let holder = |it: &thresher::Task| it.holder.clone().or(it.assignee.clone());
        let filter = TaskFilter::default()
            .state(task.state)
            .definition(task.place.definition)
            .element(task.place.element.clone());
        let filter = holder(task)
            .into_iter()
            .fold(filter, TaskFilter::holder)
            .sorted(TaskOrder::Creation, Direction::Descending);
        let wanted = tasks.iter().rev().filter(|it| {
            (it.state, it.place.definition, &it.place.element)
                == (task.state, task.place.definition, &task.place.element)
                && (holder(task).is_none() || holder(it) == holder(task))
        });
        ensure_eq!(
            listed!(engine.tasks / count_tasks(filter.clone())),
            Vec::from_iter(wanted.map(|it| it.id)),
            "the tasks of {filter:?}"
        );
    }
    let incidents = engine.incidents(&IncidentFilter::default(), Paging::ALL).await?.items;
    for one in incidents.iter().step_by(incidents.len() / 3 + 1) {
        let filter = IncidentFilter::default().state(one.state).element(one.place.element.clone());
        let wanted = incidents
            .iter()
            .filter(|it| (it.state, &it.place.element) == (one.state, &one.place.element));
        ensure_eq!(
            listed!(engine.incidents / count_incidents(filter.clone())),
            Vec::from_iter(wanted.map(|it| it.id)),
            "the incidents of {filter:?}"
        );
    }
    Ok(())
}
