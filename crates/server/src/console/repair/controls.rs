//! The repairs that are one form each.

use axum::Form;
use axum::extract::{Path, Query};
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use thresher::model::Process;
use thresher::{
    Definition, DefinitionId, Engine, IncidentChoice, InstanceId, Map, Name, Repair, StartPoint,
    Step, Summary, TokenId,
};

use crate::console::models::{element_name, names};
use crate::console::page::{Refusal, Result, conclude, done};
use crate::console::parts::{action, final_action, instance_address, once};
use crate::console::words::{counted, exact};
use crate::console::{Console, fan_out};

const TIMERS_LISTED: usize = 20;

/// What can be done to a running instance as a whole, and to its tokens.
pub(in crate::console) fn card(summary: &Summary, process: &Process, occupied: &[&Name]) -> Markup {
    let page = instance_address(summary.id);
    let option = |id: &Name| html! { option value=(id) { (element_name(process, id)) } };
    html! {
        section.card #repair {
            header {
                div { h2 { "Repair" } }
                a.button href={ (page) "/migration" } { "Migrate" }
                @if summary.id.is_root() { (suspension_button(&page, summary.is_suspended)) }
            }
            details {
                summary { "Move a token" }
                form.inline method="post" action={ (page) "/move" } data-confirm="Move the token? What it is doing is cancelled." {
                    (once())
                    label { "Cancel at"
                        select name="from" { option value="" { "Nowhere" } @for id in occupied { (option(id)) } }
                    }
                    label { "Start before"
                        select name="to" { option value="" { "Nowhere" } @for (_, node) in process.nodes().filter(|(_, node)| node.parent.is_some()) { (option(&node.id)) } }
                    }
                    label { "In iteration #" input name="ordinals" placeholder="None, or 3, or 3,0"; }
                    button { "Move" }
                }
            }
        }
    }
}

fn suspension_button(page: &str, is_suspended: bool) -> Markup {
    html! {
        form method="post" action={ (page) "/suspension" } {
            (once())
            input type="hidden" name="suspended" value=(!is_suspended);
            button { @if is_suspended { "Activate" } @else { "Suspend" } }
        }
    }
}

pub(in crate::console) async fn timers(engine: &Engine, id: InstanceId) -> Result<Markup> {
    let mut timers = engine.instance(id).timers(0, 1000).await?;
    timers.retain(|timer| id.is_root() || timer.place.instance == id);
    timers.sort_by_key(|timer| timer.due);
    Ok(html! {
        @if !timers.is_empty() {
            section.card #timers {
                h2 { "Timers" }
                ul.entries {
                    @for timer in timers.iter().take(TIMERS_LISTED) {
                        @let address = format!("{}/timer?wait={}", instance_address(timer.place.instance), timer.id);
                        li.spread id={ "timer-" (timer.id) } {
                            div {
                                (names(engine, &timer.place).await?.1)
                                @for ordinal in &timer.place.ordinals { " #" (ordinal) }
                                p.muted { "Fires " (exact(timer.due, engine.now())) }
                            }
                            form.inline method="post" action=(address) {
                                (once())
                                label { "New time" input type="datetime-local" name="due" required; }
                                button { "Move" }
                            }
                            (action(&address, "Fire now"))
                        }
                    }
                }
                @if timers.len() > TIMERS_LISTED { p.muted { "More are set." } }
            }
        }
    })
}

pub(in crate::console) fn for_failures(id: TokenId, failed: u64, skipped: u64) -> Markup {
    let page = fan_out::address_of(id);
    html! {
        @if failed > 0 || skipped > 0 {
            section.card #failures {
                h2 { "Many failures at once" }
                @if failed > 0 {
                    form.inline method="post" action={ (page) "/skip" } data-confirm="Skip these iterations? They will have no result." {
                        (once())
                        label { "Only where the error contains" input name="cause" placeholder="Anything"; }
                        button { "Skip all failed" }
                    }
                }
                @if skipped > 0 { (action(&format!("{page}/retry-tolerated"), "Retry the tolerated failures")) }
            }
        }
    }
}

pub(in crate::console) fn for_definition(engine: &Engine, definition: &Definition) -> Markup {
    let page = format!("/console/processes/{}", definition.id().number());
    let question = "Delete this version, with all that was deployed together with it?";
    html! {
        (suspension_button(&page, engine.is_definition_suspended(definition.id())))
        (final_action(&format!("{page}/delete"), "Delete", question))
    }
}

#[derive(Deserialize)]
pub(in crate::console) struct Suspension {
    suspended: bool,
}

pub(in crate::console) async fn suspend(
    console: Console,
    Path(id): Path<InstanceId>,
    Form(Suspension { suspended }): Form<Suspension>,
) -> Result<Response> {
    let (repair, verb) =
        if suspended { (Repair::Suspend, "Suspended") } else { (Repair::Activate, "Activated") };
    let changed = console.engine.instance(id).repair(repair).await;
    conclude(changed.map(|_| format!("{verb} instance {}.", id.short())), &instance_address(id))
}

pub(in crate::console) async fn suspend_definition(
    console: Console,
    Path(id): Path<DefinitionId>,
    Form(Suspension { suspended }): Form<Suspension>,
) -> Result<Response> {
    let notice = if suspended {
        "This version starts nothing until it is activated."
    } else {
        "This version can be started again."
    };
    let changed = console.engine.set_definition_suspended(id, suspended).await;
    conclude(changed.map(|()| notice.to_owned()), &format!("/console/processes/{}", id.number()))
}

pub(in crate::console) async fn delete_deployment(
    console: Console,
    Path(id): Path<DefinitionId>,
) -> Result<Response> {
    let number = console.engine.definition(id).await?.deployment();
    let deleted = console.engine.delete_deployment(number, false).await;
    conclude(deleted.map(|()| format!("Deleted deployment {number}.")), "/console/processes")
}

pub(in crate::console) async fn delete(
    console: Console,
    Path(id): Path<InstanceId>,
) -> Result<Response> {
    let deleted = console.engine.instance(id).delete().await;
    deleted.map_err(|error| Refusal::from(error).back_to(&instance_address(id)))?;
    Ok(done(&format!("Deleted instance {}.", id.short()), "/console/instances"))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::console) struct Move {
    from: String,
    to: String,
    ordinals: String,
}

pub(in crate::console) async fn move_token(
    console: Console,
    Path(id): Path<InstanceId>,
    Form(Move { from, to, ordinals }): Form<Move>,
) -> Result<Response> {
    let refuse = |why: &str| Refusal::invalid(why).back_to(&instance_address(id));
    let numbers = ordinals.split(',').map(str::trim).filter(|it| !it.is_empty()).map(str::parse);
    let ordinals: Vec<u64> = numbers.collect::<std::result::Result<_, _>>().map_err(|_| {
        refuse("an iteration is a number, and a nested one is several with commas between")
            .at_input("ordinals")
    })?;
    if from.is_empty() && to.is_empty() {
        return Err(refuse("choose where to cancel, where to start, or both"));
    }
    let cancel = Vec::from_iter((!from.is_empty()).then(|| Step::at(from, ordinals.clone())));
    let ordinals = if cancel.is_empty() { ordinals } else { Vec::new() };
    let start =
        Vec::from_iter((!to.is_empty()).then(|| StartPoint { ordinals, ..StartPoint::before(to) }));
    let moved = console
        .engine
        .instance(id)
        .repair(Repair::Move { cancel, start, variables: Map::new(), skips_listeners: false })
        .await;
    conclude(moved.map(|_| "Moved the token.".to_owned()), &instance_address(id))
}

#[derive(Deserialize)]
pub(in crate::console) struct Wait {
    wait: TokenId,
}

#[derive(Deserialize)]
pub(in crate::console) struct Due {
    due: Option<String>,
}

pub(in crate::console) async fn set_timer(
    Console { engine, .. }: Console,
    Path(id): Path<InstanceId>,
    Query(Wait { wait }): Query<Wait>,
    Form(Due { due }): Form<Due>,
) -> Result<Response> {
    let in_zone = |text: String| {
        let due = text.parse().and_then(|clock| engine.zone().rules().to_timestamp(clock));
        due.map_err(|_| Refusal::invalid(format!("“{text}” is no time")).at_input("due"))
    };
    let due = due.map(in_zone).transpose()?;
    let notice = if due.is_some() { "Moved the timer." } else { "Fired the timer." };
    let set = engine.instance(id).repair(Repair::SetTimer { step: wait.into(), due }).await;
    conclude(set.map(|_| notice.to_owned()), &instance_address(id.root()))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::console) struct Cause {
    cause: String,
}

pub(in crate::console) async fn skip_failed(
    console: Console,
    Path(id): Path<TokenId>,
    Form(Cause { cause }): Form<Cause>,
) -> Result<Response> {
    let choice = IncidentChoice::under(id).cause(cause);
    let skipped = console.engine.instance(id.root()).repair(Repair::SkipFailed(choice)).await;
    conclude(
        skipped.map(|count| format!("Skipped {}.", counted(count, "iteration"))),
        &fan_out::address_of(id),
    )
}

pub(in crate::console) async fn retry_tolerated(
    console: Console,
    Path(id): Path<TokenId>,
) -> Result<Response> {
    let repair = Repair::RetryTolerated { step: id.into(), ordinal: None };
    let retried = console.engine.instance(id.root()).repair(repair).await;
    conclude(
        retried.map(|count| format!("Retried {}.", counted(count, "failure"))),
        &fan_out::address_of(id),
    )
}
