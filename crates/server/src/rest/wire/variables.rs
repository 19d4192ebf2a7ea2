//! The variables in a request.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use thresher::model::MAX_NAME;
use thresher::{Map, Name, Value};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::typed::VariableInput;

#[derive(Deserialize)]
#[serde(try_from = "VariableInput")]
struct Sent {
    value: Value,
    is_transient: bool,
}

impl TryFrom<VariableInput> for Sent {
    type Error = String;

    fn try_from(input: VariableInput) -> Result<Self, String> {
        let (is_transient, value) = (input.is_transient(), input.into_value()?);
        value.check_size().map_err(|cause| cause.to_string())?;
        Ok(Self { value, is_transient })
    }
}

/// One variable in a request that can only store it.
#[derive(Deserialize)]
#[serde(try_from = "Sent")]
pub(in crate::rest) struct Given(pub Value);

impl TryFrom<Sent> for Given {
    type Error = &'static str;

    fn try_from(sent: Sent) -> Result<Self, Self::Error> {
        if sent.is_transient { Err("it cannot be transient here") } else { Ok(Self(sent.value)) }
    }
}

impl PartialSchema for Given {
    fn schema() -> RefOr<Schema> {
        VariableInput::schema()
    }
}

impl ToSchema for Given {
    fn name() -> Cow<'static, str> {
        VariableInput::name()
    }
}

/// The variables in a request that sets an instance going.
#[derive(Default, Deserialize)]
#[serde(from = "Option<BTreeMap<Name, Sent>>")]
pub(in crate::rest) struct Payload {
    pub stored: Map,
    pub transient: Map,
}

impl From<Option<BTreeMap<Name, Sent>>> for Payload {
    fn from(sent: Option<BTreeMap<Name, Sent>>) -> Self {
        let (transient, stored): (Vec<_>, Vec<_>) =
            sent.into_iter().flatten().partition(|(_, sent)| sent.is_transient);
        let values = |sent: Vec<(Name, Sent)>| sent.into_iter().map(|(name, it)| (name, it.value));
        Self { stored: values(stored).collect(), transient: values(transient).collect() }
    }
}

impl PartialSchema for Payload {
    fn schema() -> RefOr<Schema> {
        Variables::schema()
    }
}

impl ToSchema for Payload {}

/// The variables in any other request.
#[derive(Default, Deserialize)]
#[serde(try_from = "Option<BTreeMap<Name, Given>>")]
pub(in crate::rest) struct Variables(pub Map);

impl TryFrom<Option<BTreeMap<Name, Given>>> for Variables {
    type Error = String;

    fn try_from(given: Option<BTreeMap<Name, Given>>) -> Result<Self, String> {
        let given = given.unwrap_or_default();
        if given.keys().any(|name| name.len() > MAX_NAME) {
            return Err(format!("a variable's name is longer than the limit of {MAX_NAME} bytes"));
        }
        Ok(Self(given.into_iter().map(|(name, Given(value))| (name, value)).collect()))
    }
}

impl PartialSchema for Variables {
    fn schema() -> RefOr<Schema> {
        use utoipa::openapi::Type::{Null, Object};
        let kinds = utoipa::openapi::schema::SchemaType::from_iter([Object, Null]);
        ObjectBuilder::new()
            .schema_type(kinds)
            .additional_properties(Some(VariableInput::schema()))
            .into()
    }
}

impl ToSchema for Variables {}

/// The variables of an instruction, each of which may say that it is `local`.
#[derive(Default, Deserialize)]
#[serde(try_from = "Option<BTreeMap<Name, VariableInput>>")]
pub(in crate::rest) struct ScopedVariables {
    pub shared: Map,
    pub local: Map,
}

impl TryFrom<Option<BTreeMap<Name, VariableInput>>> for ScopedVariables {
    type Error = String;

    fn try_from(given: Option<BTreeMap<Name, VariableInput>>) -> Result<Self, String> {
        let mut variables = Self::default();
        for (name, input) in given.into_iter().flatten() {
            let scope = if input.local == Some(true) {
                &mut variables.local
            } else {
                &mut variables.shared
            };
            let value = Sent::try_from(input).and_then(|sent| Ok(Given::try_from(sent)?.0));
            scope.insert(name.clone(), value.map_err(|cause| format!("`{name}`: {cause}"))?);
        }
        Ok(variables)
    }
}
