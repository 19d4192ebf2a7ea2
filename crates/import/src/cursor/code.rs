//! Text as code: what the engine can run, it runs, and the rest becomes a job.

use thresher_data_plane::{Map, Name};
use thresher_expression::{Callee, Expression, Language, ParseError, ParseErrorKind, Site};
use thresher_model::Formula;
use thresher_xml::quote;

use super::{Place, Text};
use crate::Effect;

/// Leaves room in a site's number for an offset in the longest text.
const OFFSET_BITS: u32 = 24;

impl Text<'_> {
    /// Whether JUEL that does not parse plainly may do so as [code](Self::juel_code).
    pub(crate) fn may_be_code(self, error: &ParseError) -> bool {
        let is_of_execution = error.name().is_some_and(|it| it.starts_with("execution."));
        // An unknown method may be a getter, or in a vendor's file one of a Java object.
        let is_getter = error.name().is_some_and(|it| it.starts_with("get"))
            || (error.kind() == ParseErrorKind::UnknownFunction
                && crate::dialect::runs_scripts(self.file()));
        self.recent().is_some()
            && (error.kind() == ParseErrorKind::BeanCall || is_of_execution || is_getter)
    }

    /// JUEL that may call beans and change the instance.
    pub(crate) fn juel_code(self, has_task: bool) -> Formula {
        self.juel_code_on(self.owner_as_topic(), has_task)
    }

    pub(crate) fn juel_code_on(self, topic: Option<Name>, has_task: bool) -> Formula {
        let site = Site { offset: self.site(), topic: topic.clone(), has_task };
        match Expression::parse_code(self.value, site) {
            Ok(parsed) => {
                for callee in parsed.callees() {
                    let method = callee.alias.as_ref().unwrap_or(&callee.topic);
                    self.needs_worker(&format!("the bean call {}", quote(method)), &callee);
                }
                parsed.into()
            }
            Err(error) if needs_java(&error) => {
                let mut callee = self.callee(topic.unwrap_or_else(|| self.own_topic()));
                callee.headers.insert("expression", self.value);
                self.job(&format!("an expression in which {error}"), callee, Vec::new())
            }
            Err(error) => {
                self.refuse(&error);
                super::formula::stand_in()
            }
        }
    }

    /// JavaScript that the engine runs, or else why it does not. `None` for another language.
    pub(crate) fn javascript(self, format: &str) -> Option<Result<Expression, String>> {
        let names = [
            "javascript",
            "js",
            "ecmascript",
            "nashorn",
            "graal.js",
            "text/javascript",
            "application/javascript",
        ];
        let is_wanted = !self.file().options.scripts_as_jobs
            && names.iter().any(|it| it.eq_ignore_ascii_case(format));
        is_wanted.then(|| Expression::javascript(self.value).map_err(|error| error.to_string()))
    }

    /// A script in a language that is none of the expression languages. Where the text is a
    /// `resource`, it only names the script.
    pub(crate) fn script(self, format: &str) -> Formula {
        let is_resource = self.part == "resource";
        let what = match (!is_resource).then(|| self.javascript(format)).flatten() {
            Some(Ok(script)) => return script.into(),
            Some(Err(why)) => format!("a script that cannot run here ({why})"),
            None if is_resource => format!("the script {}", quote(self.value)),
            None => format!("a script in {}", quote(format)),
        };
        let mut callee = self.callee(self.owner_as_topic().unwrap_or_else(|| self.own_topic()));
        callee.headers = Map::from_iter([
            ("scriptFormat", format),
            (if is_resource { "resource" } else { "script" }, self.value),
        ]);
        self.job(&what, callee, Vec::new())
    }

    pub(crate) fn callee(self, topic: Name) -> Callee {
        Callee { site: self.site(), topic, ..Callee::default() }
    }

    pub(crate) fn job(
        self,
        what: &str,
        callee: Callee,
        inputs: Vec<(Name, Expression)>,
    ) -> Formula {
        self.needs_worker(what, &callee);
        Expression::job(callee, inputs).into()
    }

    pub(crate) fn needs_worker(self, what: &str, callee: &Callee) {
        let alias =
            callee.alias.as_ref().map(|it| format!(" or {}", quote(it))).unwrap_or_default();
        let fault =
            format!("has {what}, which is a job on the topic {}{alias}", quote(&callee.topic));
        self.warn(
            Effect::NeedsWorker,
            "needs-worker",
            fault,
            "Write a worker or a handler for that topic.",
        );
    }

    pub(crate) fn owner_id(self) -> Name {
        self.file().index.id(self.about().owner).unwrap_or_default()
    }

    /// The element's id, unless that is the topic of the element's own job, whose worker must not
    /// get other work.
    fn owner_as_topic(self) -> Option<Name> {
        let owner = self.about().owner;
        let is_job = ["serviceTask", "sendTask", "businessRuleTask", "scriptTask"]
            .contains(&owner.name.as_str());
        let names = ["topic", "class", "delegateExpression", "decisionRef"];
        let has_topic = owner
            .attributes
            .iter()
            .any(|it| names.contains(&it.name.as_str()) && it.text().is_some());
        (!is_job || has_topic).then(|| self.owner_id())
    }

    fn own_topic(self) -> Name {
        format!("{}:script", self.owner_id()).into()
    }

    fn site(self) -> u64 {
        ((self.span().start as u64) << OFFSET_BITS) + self.shift as u64
    }
}

/// Whether the fault is a method of a Java object, or a function that only the other engine has.
fn needs_java(error: &ParseError) -> bool {
    let is_theirs = |name: &str| {
        name.contains(':') || ["XML", "currentUser", "currentUserGroups"].contains(&name)
    };
    error.kind() == ParseErrorKind::BeanCall
        || (error.kind() == ParseErrorKind::UnknownFunction && error.name().is_some_and(is_theirs))
}

/// Whether a declared language is one in which `${…}` means something else than JUEL.
pub(super) fn is_script(text: Text<'_>) -> bool {
    let is_juel = text.value.starts_with("${") || text.value.starts_with("#{");
    let is_foreign = text.language.is_some_and(|it| Language::named(it).is_none());
    is_foreign
        && !is_juel
        && text.is_in(Language::Juel)
        && crate::dialect::runs_scripts(text.file())
}
