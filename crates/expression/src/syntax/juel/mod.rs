//! JUEL: text with expressions in `${…}` or `#{…}`.

mod code;

use thresher_data_plane::{Name, Number, Value};

use super::grammar::{self, Infix, Level, Operators};
use super::{Cursor, Parsed};
use crate::Language::{self, Juel};
use crate::library::{flowable, java, juel};
use crate::tree::Node;
use crate::{ParseError, ParseErrorKind};

const EXECUTION: &str = "execution";

static OPERATORS: Operators = Operators {
    table: &[
        (&["or", "||"], Level::Or, Infix::Or),
        (&["and", "&&"], Level::And, Infix::And),
        (&["eq", "=="], Level::Equality, Infix::Apply(&juel::COMPARE.equal)),
        (&["ne", "!="], Level::Equality, Infix::Apply(&juel::COMPARE.unequal)),
        (&["le", "<="], Level::Order, Infix::Apply(&juel::COMPARE.at_most)),
        (&["ge", ">="], Level::Order, Infix::Apply(&juel::COMPARE.at_least)),
        (&["lt", "<"], Level::Order, Infix::Apply(&juel::COMPARE.less)),
        (&["gt", ">"], Level::Order, Infix::Apply(&juel::COMPARE.greater)),
        (&["+="], Level::Join, Infix::Apply(&juel::JOIN)),
        (&["+"], Level::Sum, Infix::Apply(&juel::CALCULATE.add)),
        (&["-"], Level::Sum, Infix::Apply(&juel::CALCULATE.subtract)),
        (&["*"], Level::Product, Infix::Apply(&juel::CALCULATE.multiply)),
        (&["div", "/"], Level::Product, Infix::Apply(&juel::CALCULATE.divide)),
        (&["mod", "%"], Level::Product, Infix::Apply(&juel::CALCULATE.remainder)),
    ],
    operand: unary,
};

pub(crate) fn is_assignment(tree: &Node) -> bool {
    matches!(tree, Node::Call(call) if std::ptr::eq(call.function, &raw const juel::ASSIGN))
}

pub(super) fn template(cursor: &mut Cursor) -> Parsed {
    if Language::of_text(cursor.rest()).is_none() {
        return Ok(Node::Constant(bare(cursor.take(cursor.rest().len()))));
    }
    if cursor.scope.site.is_none()
        && let Some(assignment) = cursor.attempt(|ahead| assignment(ahead).transpose())
    {
        return assignment;
    }
    let (mut texts, mut values) = (vec![plain_text(cursor)], Vec::new());
    while !cursor.rest().is_empty() {
        cursor.take("${".len());
        values.push(grammar::closed_by("}", cursor, expression)?);
        texts.push(plain_text(cursor));
    }
    // The space that an XML file has around one expression does not turn its value into text.
    if values.len() == 1 && texts.iter().all(|text| text.trim().is_empty()) {
        return Ok(values.remove(0));
    }
    if values.is_empty() {
        return Ok(Node::constant(texts.remove(0)));
    }
    let mut values = values.into_iter();
    let parts = texts.into_iter().flat_map(|text| [Some(Node::constant(text)), values.next()]);
    Ok(Node::call(Juel, &juel::JOIN, parts.flatten().collect()))
}

/// What is declared as JUEL but has no expression in it.
fn bare(text: &str) -> Value {
    let truth = text.trim().parse::<bool>().ok().map(Value::from);
    truth.or_else(|| Number::parse(text.trim()).map(Value::from)).unwrap_or_else(|| text.into())
}

/// Reads up to the next expression. A backslash before one makes it text.
fn plain_text(cursor: &mut Cursor) -> String {
    let opens = |text: &str| text.starts_with("${") || text.starts_with("#{");
    let mut text = String::new();
    while let Some(next) = cursor.rest().chars().next().filter(|_| !opens(cursor.rest())) {
        if cursor.rest().strip_prefix('\\').is_some_and(opens) {
            text.push_str(&cursor.take(3)[1..]);
        } else {
            text.push_str(cursor.take(next.len_utf8()));
        }
    }
    text
}

fn assignment(cursor: &mut Cursor) -> Parsed<Option<Node>> {
    let opened = cursor.eat("${") || cursor.eat("#{");
    if !(opened && cursor.eat_all(&[EXECUTION, ".", "setVariable", "("])) {
        return Ok(None);
    }
    let name = grammar::closed_by(",", cursor, expression)?;
    let value = grammar::closed_by(")", cursor, expression)?;
    let whole = cursor.eat("}") && cursor.at_end();
    Ok(whole.then(|| Node::call(Juel, &juel::ASSIGN, vec![name, value])))
}

fn expression(cursor: &mut Cursor) -> Parsed {
    OPERATORS.conditional(cursor)
}

fn unary(cursor: &mut Cursor) -> Parsed {
    if cursor.eat("-") {
        Ok(cursor.nested(unary)?.negated(Juel, &juel::CALCULATE.negate))
    } else if cursor.eat("!") || cursor.eat("not") {
        Ok(cursor.nested(unary)?.apply(Juel, &juel::NOT, Vec::new()))
    } else if cursor.eat("empty") {
        let operand = match cursor.nested(unary)? {
            path if path.variable_read(true).is_some() => Node::OrNull(Box::new(path)),
            other => other,
        };
        Ok(operand.apply(Juel, &juel::EMPTY, Vec::new()))
    } else {
        postfix(cursor)
    }
}

fn postfix(cursor: &mut Cursor) -> Parsed {
    let (start, mut node) = (cursor.offset(), primary(cursor)?);
    let bean = node.variable_read(true).cloned().map(|name| (start, name));
    loop {
        node = if cursor.eat(".") {
            let (offset, name) = (cursor.offset(), grammar::name(cursor, "a property")?);
            if cursor.eat("(") {
                method(cursor, node, (offset, &name), bean.as_ref())?
            } else {
                node.key(Juel, name)
            }
        } else if cursor.eat("[") {
            node.index(Juel, grammar::closed_by("]", cursor, expression)?)
        } else {
            return Ok(node);
        };
    }
}

/// A name is taken for a bean where it is asked for a method that no value has, or is handed the
/// execution.
fn method(
    cursor: &mut Cursor,
    receiver: Node,
    (offset, name): (usize, &str),
    bean: Option<&(usize, Name)>,
) -> Parsed {
    let methods =
        if cursor.scope.has_basic_methods { &java::BASIC_METHODS } else { &java::METHODS };
    let refusal = || match bean {
        Some((start, bean)) => {
            let message = format!("`{bean}.{name}(…)` calls the Java bean `{bean}`");
            ParseError::new(ParseErrorKind::BeanCall, *start, message).naming(bean)
        }
        None if methods.has(name) => grammar::wrong_arguments(methods, offset, name),
        None => ParseError::unknown_function(offset, name),
    };
    let site = cursor.scope.site.as_ref();
    if !methods.has(name) && site.is_none() {
        return Err(refusal());
    }
    let arguments = cursor.separated(")", expression)?;
    let function = methods.named(name).find(|it| it.takes(arguments.len() + 1));
    match (function.filter(|_| !arguments.iter().any(code::is_handle)), site) {
        (Some(function), _) => Ok(receiver.apply(Juel, function, arguments)),
        (None, Some(site)) => code::call(cursor, site, receiver, (offset, name), arguments),
        (None, None) => Err(refusal()),
    }
}

fn primary(cursor: &mut Cursor) -> Parsed {
    if let Some(node) = grammar::literal(cursor)? {
        return Ok(node);
    }
    if let Some(node) = grammar::bracketed(cursor, expression)? {
        return Ok(node);
    }
    if let Some(node) = code::member_of_handle(cursor)? {
        return Ok(node);
    }
    let offset = cursor.offset();
    match cursor.attempt(function_name) {
        Some(ref name) if let Some(("var" | "vars" | "variables", name)) = name.split_once(':') => {
            variable_function(cursor, (offset, name))
        }
        Some(name) if name == "execution.setVariable" => {
            let message = "`execution.setVariable` must be the whole expression";
            Err(ParseError::syntax(offset, message).naming(&name))
        }
        Some(name)
            if let Some(node) = served(&name)
                && cursor.eat(")") =>
        {
            Ok(node)
        }
        Some(name) => grammar::call(cursor, &juel::FUNCTIONS, (offset, &name), expression),
        None => match cursor.word().ok_or_else(|| cursor.expected("a value"))? {
            EXECUTION if cursor.eat(".") => execution_property(cursor, offset),
            name => Ok(Node::variable(Juel, name)),
        },
    }
}

/// One of Flowable's functions, whose first argument is a variable's name, bare or quoted.
fn variable_function(cursor: &mut Cursor, (offset, name): (usize, &str)) -> Parsed {
    let function = flowable::canonical(name);
    if !flowable::FUNCTIONS.has(function) {
        return Err(ParseError::unknown_function(offset, name));
    }
    let variable = cursor.text()?.map_or_else(|| grammar::name(cursor, "a variable's name"), Ok)?;
    let mut arguments = vec![Node::OrNull(Box::new(Node::variable(Juel, variable)))];
    if !cursor.sees(")") {
        cursor.expect(",")?;
    }
    arguments.extend(cursor.separated(")", expression)?);
    match flowable::FUNCTIONS.named(function).find(|it| it.takes(arguments.len())) {
        Some(function) => Ok(Node::call(Juel, function, arguments)),
        None => Err(grammar::wrong_arguments(&flowable::FUNCTIONS, offset, function)),
    }
}

fn execution_property(cursor: &mut Cursor, offset: usize) -> Parsed {
    let name = format!("{EXECUTION}.{}", grammar::name(cursor, "a property")?);
    let refusal = || ParseError::syntax(offset, format!("`{name}` is not supported")).naming(&name);
    served(&name).ok_or_else(refusal)
}

/// The properties and getters that a host can serve, through its source `RUNTIME`.
fn served(name: &str) -> Option<Node> {
    let section = match name.strip_prefix("execution.")? {
        "processInstanceId" | "getProcessInstanceId" => "INSTANCE_ID",
        "businessKey" | "processBusinessKey" | "processInstanceBusinessKey" => "BUSINESS_KEY",
        "getBusinessKey" | "getProcessBusinessKey" | "getProcessInstanceBusinessKey" => {
            "BUSINESS_KEY"
        }
        _ => return None,
    };
    Some(Node::variable(Juel, "RUNTIME").key(Juel, section.into()))
}

/// Reads `name(`, `prefix:name(` or `execution.name(`.
fn function_name(cursor: &mut Cursor) -> Option<String> {
    let first = cursor.word()?;
    let name = if first == EXECUTION && cursor.eat(".") {
        format!("{first}.{}", cursor.word()?)
    } else if cursor.rest().starts_with(':') && cursor.eat(":") {
        // In `c ? a:now()` the colon belongs to the condition.
        format!("{first}:{}", cursor.word().filter(|name| !juel::FUNCTIONS.has(name))?)
    } else {
        first.to_owned()
    };
    cursor.eat("(").then_some(name)
}
