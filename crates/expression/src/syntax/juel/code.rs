//! JUEL that reaches out of itself: to beans, and to `execution` and `task`.

use std::sync::Arc;

use thresher_data_plane::{Map, Name};

use super::{EXECUTION, expression};
use crate::Language::Juel;
use crate::host::{ARGUMENTS, Callee, Change, Site, Subject, property_of};
use crate::library::juel;
use crate::syntax::{Cursor, Parsed, grammar};
use crate::tree::{Hosted, Node};
use crate::{ParseError, ParseErrorKind};

/// The variable by which an external task's error definitions read its failure.
const EXTERNAL_TASK: &str = "externalTask";

/// Whether it is `execution` or `task` itself, which only a bean can take.
pub(super) fn is_handle(node: &Node) -> bool {
    node.variable_read(false).is_some_and(|it| it == EXECUTION)
        || matches!(node, Node::Hosted(hosted) if matches!(**hosted, Hosted::Properties(_)))
}

fn needs_java(offset: usize, name: &str) -> ParseError {
    ParseError::new(ParseErrorKind::BeanCall, offset, format!("`{name}` needs Java")).naming(name)
}

/// A method that no value has: a getter of a map, or else a bean's.
pub(super) fn call(
    cursor: &Cursor,
    site: &Site,
    receiver: Node,
    (offset, method): (usize, &str),
    arguments: Vec<Node>,
) -> Parsed {
    let key = property_of(method).filter(|_| arguments.is_empty()).map(Name::from);
    let path = match receiver {
        Node::Path(path) if path.root != EXTERNAL_TASK => path,
        value => {
            return key.map(|key| value.key(Juel, key)).ok_or_else(|| needs_java(offset, method));
        }
    };
    let parts: Vec<_> =
        [&path.root].into_iter().chain(&path.keys).map(Name::as_str).chain([method]).collect();
    let name = Name::from(parts.join("."));
    let callee = Callee {
        site: site.offset + offset as u64,
        topic: site.topic.clone().unwrap_or_else(|| name.clone()),
        alias: site.topic.as_ref().map(|_| name.clone()),
        headers: Map::from_iter([("expression", cursor.scope.source.clone()), ("method", name)]),
        attempts: None,
    };
    // A name that is not set may be another bean, which only the worker knows.
    let argument = |node: Node| match node.variable_read(false) {
        Some(name) if name == EXECUTION => {
            Hosted::Variables { only_local: false, only_light: true }.into()
        }
        _ => Node::OrNull(Box::new(node)),
    };
    let inputs =
        vec![(ARGUMENTS.into(), Node::List(arguments.into_iter().map(argument).collect()))];
    Ok(Hosted::Job { callee: Arc::new(callee), inputs, getter: key.map(|key| (path, key)) }.into())
}

/// Reads `execution.…` or `task.…`, where the text may use all of them.
pub(super) fn member_of_handle(cursor: &mut Cursor) -> Parsed<Option<Node>> {
    let Some(site) = &cursor.scope.site else { return Ok(None) };
    let mut subject = if site.has_task && cursor.eat("task") {
        Subject::Task
    } else if cursor
        .attempt(|ahead| (ahead.eat(EXECUTION) && ahead.sees(".")).then_some(()))
        .is_some()
    {
        Subject::Execution
    } else {
        return Ok(None);
    };
    while cursor.eat(".") {
        let (offset, name) = (cursor.offset(), grammar::name(cursor, "a property")?);
        let arguments = cursor.eat("(").then(|| cursor.separated(")", expression)).transpose()?;
        let property = match &arguments {
            Some(arguments) => property_of(&name).filter(|_| arguments.is_empty()),
            None => Some(name.to_string()),
        };
        let arguments = arguments.unwrap_or_default();
        let reader = juel::FUNCTIONS
            .named(&format!("{EXECUTION}.{name}"))
            .find(|it| it.takes(arguments.len()));
        return Ok(Some(match (property.as_deref(), reader) {
            (Some("execution"), _) if subject == Subject::Task => {
                subject = Subject::Execution;
                continue;
            }
            (Some(property), _) if subject.has(property) => {
                Node::from(Hosted::Properties(subject)).key(Juel, property.into())
            }
            (Some("variables"), _) => {
                Hosted::Variables { only_local: false, only_light: false }.into()
            }
            (Some("variablesLocal"), _) => {
                Hosted::Variables { only_local: true, only_light: false }.into()
            }
            (_, Some(function)) => Node::call(Juel, function, arguments),
            _ if Change::arity(subject, &name) == Some(arguments.len()) => {
                Hosted::Change(name, arguments).into()
            }
            _ => return Err(needs_java(offset, &format!("{}.{name}", subject.name()))),
        }));
    }
    Ok(Some(Hosted::Properties(subject).into()))
}
