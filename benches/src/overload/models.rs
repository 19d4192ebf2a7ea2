//! The models that a server under load is given.

/// A file of processes, each of whose elements follow one another.
pub(super) fn file(processes: &[String]) -> String {
    format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" targetNamespace="urn:bench"
            xmlns:thresher="urn:thresher:bpmn:1" xmlns:camunda="http://camunda.org/schema/1.0/bpmn">
          <message id="note" name="note"/><message id="booking" name="booking"/>
          <signal id="news" name="news"/><signal id="echo" name="echo"/>{}
        </definitions>"#,
        processes.concat()
    )
}

/// Each step is a tag with its attributes, and its content.
pub(super) fn process(id: &str, trigger: &str, steps: &[(&str, &str)]) -> String {
    let steps = (1..).zip(steps).map(|(number, (opening, content))| {
        let (tag, before) = (opening.split(' ').next().unwrap_or_default(), number - 1);
        format!(
            r#"<{opening} id="{id}{number}">{content}</{tag}>
            <sequenceFlow id="to-{id}{number}" sourceRef="{id}{before}" targetRef="{id}{number}"/>"#
        )
    });
    let (start, steps) =
        (format!(r#"<startEvent id="{id}0">{trigger}</startEvent>"#), steps.collect::<String>());
    format!(r#"<process id="{id}" isExecutable="true">{start}{steps}</process>"#)
}

pub(super) fn job(topic: &str) -> String {
    format!(r#"serviceTask camunda:type="external" camunda:topic="{topic}""#)
}

pub(super) const SCRIPT: &str = r#"scriptTask thresher:resultVariable="result""#;

/// Makes an activity run `n` times side by side.
const N_TIMES: &str = "<multiInstanceLoopCharacteristics><loopCardinality>${n}</loopCardinality></multiInstanceLoopCharacteristics>";

/// A version of a process of a hundred tasks.
pub(super) fn version(number: usize) -> String {
    let (task, last) = (job("versioned"), format!(r#"userTask name="version {number}""#));
    let steps: Vec<_> = std::iter::repeat_n((&*task, ""), 100).chain([(&*last, "")]).collect();
    file(&[process("versioned", "", &steps)])
}

/// Twenty scripts, which each add up this many terms.
pub(super) fn heavy(number: usize, terms: usize) -> String {
    let script = format!("<script>{number}{}</script>", "+1".repeat(terms));
    file(&[process("heavy", "", &[(SCRIPT, &*script); 20])])
}

pub(super) fn all() -> String {
    let slow = "<script>=count(for a in 1..n return count(for b in 1..n return a + b))</script>";
    let message = |id| format!(r#"<messageEventDefinition messageRef="{id}"/>"#);
    let signal = |id| format!(r#"<signalEventDefinition signalRef="{id}"/>"#);
    let echo = ("intermediateThrowEvent", &*signal("echo"));
    let inner = format!(r#"{N_TIMES}<{} id="inside"/>"#, job("never"));
    let branches = (0..1000).map(|n| {
        format!(
            r#"<task id="branch{n}"/><sequenceFlow id="out{n}" sourceRef="fork" targetRef="branch{n}"/>
            <sequenceFlow id="in{n}" sourceRef="branch{n}" targetRef="join"/>"#
        )
    });
    let joining = format!(
        r#"<inclusiveGateway id="fork"/><inclusiveGateway id="join"/>{}"#,
        branches.collect::<String>()
    );
    let looping = r#"<startEvent id="enter"/><exclusiveGateway id="again"/>
        <intermediateCatchEvent id="tick">
          <timerEventDefinition><timeDuration>PT0.01S</timeDuration></timerEventDefinition>
        </intermediateCatchEvent>
        <sequenceFlow id="first" sourceRef="enter" targetRef="again"/>
        <sequenceFlow id="forth" sourceRef="again" targetRef="tick"/>
        <sequenceFlow id="back" sourceRef="tick" targetRef="again"/>"#;
    file(&[
        process("slow", "", &[(SCRIPT, &format!("{N_TIMES}{slow}"))]),
        process("small", "", &[(&job("small"), "")]),
        process("sender", "", &[(r#"sendTask messageRef="note""#, N_TIMES)]),
        process("noted", &message("note"), &[("task", "")]),
        process("order", "", &[(&job("order"), ""), (r#"sendTask messageRef="booking""#, "")]),
        process("booked", &message("booking"), &[("task", "")]),
        process("wide", "", &[("subProcess", &inner)]),
        process("quick", "", &[(SCRIPT, &format!("{N_TIMES}<script>1</script>"))]),
        process("fat", "", &[(&job("fat"), "")]),
        process("listener", "", &[("intermediateCatchEvent", &signal("news"))]),
        process("storm", &signal("echo"), &[echo, echo]),
        process("joining", "", &[("subProcess", &joining)]),
        process("looping", "", &[("subProcess", looping)]),
    ])
}
