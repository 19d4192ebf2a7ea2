//! Code in a model, what would be dropped, and the options of a reading.

use thresher_import::{Effect, Import, Options, read_with};
use thresher_model::ListenerEvent;

use crate::support::*;

fn with(options: Options, body: &str) -> Import {
    read_with(file(&format!(r#"<process id="p">{body}</process>"#)).as_bytes(), options)
}

fn effects(import: &Import) -> Vec<(Option<Effect>, bool)> {
    import.diagnostics().iter().map(|it| (it.effect, it.is_error())).collect()
}

#[test]
fn n2_what_would_be_dropped_is_an_error_unless_it_is_allowed() {
    let body = r#"<callActivity id="c" calledElement="q" camunda:asyncBefore="true" camunda:variableMappingClass="a.B"/>"#;
    let (harmless, dropped) = (Some(Effect::Harmless), Some(Effect::Dropped));
    let refused = with(Options::default(), body);
    assert_eq!(effects(&refused), [(harmless, false), (dropped, true)]);
    assert!(!refused.processes()[0].is_deployable());
    let allowed = with(Options::default().allow_dropped(true), body);
    assert_eq!(effects(&allowed), [(harmless, false), (dropped, false)]);
    assert!(allowed.processes()[0].is_deployable());
}

#[test]
fn n6_a_listener_names_its_topic_or_is_skipped_as_asked() {
    let body = r#"<task id="t"><extensionElements><camunda:executionListener event="end" class="a.Audit"/></extensionElements></task>"#;
    let import = with(Options::default(), body);
    assert_eq!(effects(&import), [(Some(Effect::NeedsWorker), false)]);
    assert!(report(&import).contains("the topic `a.Audit`"));
    assert_eq!(activity(&warned(&import, &[]), "t").listeners[0].event, ListenerEvent::End);
    let skipped =
        warned(&with(Options::default().skip_listeners(true), body), &["listener-skipped"]);
    assert!(activity(&skipped, "t").listeners.is_empty());
}

#[test]
fn n6_code_on_a_task_never_gets_the_topic_of_that_tasks_own_job() {
    let process = clean(
        r#"<serviceTask id="t" camunda:expression="${bank.pay(sum)}"><extensionElements>
             <camunda:executionListener event="start" expression="${audit.note(execution)}"/>
           </extensionElements></serviceTask>"#,
    );
    let callees = process.formulas().flat_map(|formula| formula.callees());
    let topics: Vec<_> = callees.map(|it| (it.topic.to_string(), it.alias.clone())).collect();
    assert_eq!(
        topics,
        [("t".to_owned(), Some("bank.pay".into())), ("audit.note".to_owned(), None)]
    );
}

#[test]
fn n6_juel_that_needs_java_is_a_job_and_a_misspelling_is_not() {
    let assigned =
        |text: &str| import(&format!(r#"<userTask id="t" camunda:assignee="${{{text}}}"/>"#));
    for text in [
        "currentUser()",
        "XML(doc).attr('by')",
        "now().toInstant()",
        "execution.processEngineServices",
    ] {
        assert_eq!(effects(&assigned(text)), [(Some(Effect::NeedsWorker), false)], "{text}");
    }
    refused(&assigned("nwo()"), "expression-function", &["nwo"]);
}

#[test]
fn n6_format_1_reads_a_file_as_it_did() {
    let body = r#"<scriptTask id="js" scriptFormat="javascript"><script>1</script></scriptTask>
        <serviceTask id="spin" camunda:expression="${order.prop('id')}"/>
        <callActivity id="c" calledElement="q" camunda:calledElementBinding="deployment"><extensionElements>
          <camunda:in businessKey="${key}"/><camunda:in variables="all" local="true"/>
          <camunda:executionListener event="end" class="a.Audit"/>
        </extensionElements></callActivity>"#;
    let old = with(Options::FORMAT_1, body).processes()[0].process().unwrap().clone();
    assert!(is_job(&old, "js") && is_job(&old, "spin") && activity(&old, "c").listeners.is_empty());
    let call = work!(&old, "c", Call);
    assert!(call.pass_all && call.business_key.is_none() && call.binding.is_none());

    let new = clean(body);
    assert!(!is_job(&new, "spin") && !work!(&new, "c", Call).pass_all);
    assert_eq!(is_job(&new, "js"), !cfg!(feature = "javascript"));
    assert!(is_job(&warned(&with(Options::default().scripts_as_jobs(true), body), &[]), "js"));
}
