//! Messages and their correlation keys.

use thresher_expression::Expression;
use thresher_model::{Formula, Message};

use crate::Effect;
use crate::cursor::{Place, Vendor};
use crate::cursor::{Tag, Text};
use crate::dialect::DIALECTS;

/// The message that `node` waits for. `holder` has the reference: the node or its definition.
pub(super) fn awaited<'x>(node: Tag<'x>, holder: Tag<'x>) -> Option<Message> {
    let (mut message, declared) = read(node, holder)?;
    let starts_instance = node.flag("instantiate") == Some(true)
        || (node.kind() == "startEvent" && node.parent().is_some_and(|it| it.kind() == "process"));
    if !starts_instance {
        let of = |tag| DIALECTS.iter().find_map(|dialect| dialect.correlation_key(tag));
        let inherited = || declared.and_then(|it| of(it).or_else(|| subscribed_key(it)));
        message.key = of(node).or_else(|| of(holder)).or_else(inherited);
    }
    Some(message)
}

/// The message that `node` sends.
pub(super) fn sent<'x>(node: Tag<'x>, holder: Tag<'x>) -> Option<Message> {
    let (mut message, _) = read(node, holder)?;
    let of = |tag| DIALECTS.iter().find_map(|dialect| dialect.correlation_key(tag));
    message.key = of(node).or_else(|| of(holder));
    Some(message)
}

/// The name by which a message or a signal is matched.
pub(super) fn name_of(declared: Tag<'_>) -> Formula {
    declared.attr("name").map_or_else(|| Formula::constant(declared.id()), Text::template)
}

fn read<'x>(node: Tag<'x>, holder: Tag<'x>) -> Option<(Message, Option<Tag<'x>>)> {
    let operation = holder.attr("operationRef").or_else(|| holder.child_text("operationRef"));
    let reference = (holder.attr("messageRef"))
        .or_else(|| operation?.target()?.child_text("inMessageRef"))
        .or_else(|| node.links("messageFlow").find_map(|flow| flow.attr("messageRef")))?;
    let mut message = Message::named(reference.value);
    let declared = reference.definition("a message", |it| it.kind() == "message");
    if let Some(declared) = declared {
        message.name = name_of(declared);
        message.key_in_payload =
            (DIALECTS.iter().find_map(|dialect| dialect.payload_key(declared)))
                .or_else(|| composite(retrievals(declared).map(|it| it.child_text("messagePath"))));
    }
    Some((message, declared))
}

fn retrievals(message: Tag<'_>) -> impl Iterator<Item = Tag<'_>> {
    message.links("correlationPropertyRetrievalExpression")
}

/// What the process's subscriptions bind to the properties that a message carries.
fn subscribed_key(message: Tag<'_>) -> Option<Formula> {
    composite(retrievals(message).map(|retrieval| {
        let mut bindings = retrieval.parent()?.links("correlationPropertyBinding");
        let (subscription, binding) = bindings.find_map(|binding| {
            let subscription = binding.parent()?;
            subscription.parent()?.is_own_process().then_some((subscription, binding))
        })?;
        subscription.read();
        binding.read().child_text("dataPath")
    }))
}

/// A key of several properties is the list of their values; it needs them all.
fn composite<'x>(paths: impl Iterator<Item = Option<Text<'x>>>) -> Option<Formula> {
    let mut parts: Vec<_> = paths.map(|path| path.map(Text::expression)).collect::<Option<_>>()?;
    if parts.len() < 2 {
        return parts.pop();
    }
    Some(Expression::list(parts.iter().map(|part| Expression::clone(part))).into())
}

/// Camunda 7 sends nothing by itself.
pub(super) fn warn_of_sending(thrower: Tag<'_>) {
    if crate::dialect::vendor(thrower.file()) == Vendor::Camunda7 {
        let fault = "throws a message with no implementation, which does nothing in Camunda 7 and is sent here";
        thrower.warn(
            Effect::Differs,
            "message-is-sent",
            fault,
            "Remove the message if nothing is to receive it.",
        );
    }
}
