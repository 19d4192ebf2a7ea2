//! Text as an expression: which language it is in, and what to say where it does not parse.

use thresher_expression::{Expression, Language, ParseError, ParseErrorKind};
use thresher_model::Formula;
use thresher_xml::quote;

use super::{Place, Text};
use crate::{Severity, dialect};

impl Text<'_> {
    /// Text that is always an expression, such as a condition.
    pub(crate) fn expression(self) -> Formula {
        let declared = self.language.or(self.file().document.root.attribute("expressionLanguage"));
        match (Language::of_text(self.value), declared.map(|name| (name, Language::named(name)))) {
            (_, Some((name, None))) if super::code::is_script(self) => self.script(name),
            (Some(language), _) => self.formula_in(language),
            (None, None) => self.undeclared(),
            (None, Some((_, Some(Language::XPath)))) if self.language.is_none() => {
                self.inherited_xpath()
            }
            (None, Some((_, Some(language)))) => self.declared_in(language),
            (None, Some((name, None))) => self.foreign(name),
        }
    }

    /// An expression that is in one of our languages whatever the file declares.
    pub(crate) fn own_expression(self) -> Formula {
        self.formula_in(Language::Native)
    }

    /// Text that stands for itself, unless it is marked as an expression by `${…}` or `=`.
    pub(crate) fn template(self) -> Formula {
        Language::of_text(self.value).map_or_else(|| self.literal(), |it| self.formula_in(it))
    }

    /// Text that stands for itself, unless it is marked as an expression of this one language.
    pub(crate) fn template_in(self, language: Language) -> Formula {
        if self.is_in(language) { self.formula_in(language) } else { self.literal() }
    }

    pub(crate) fn literal(self) -> Formula {
        Formula::constant(self.value)
    }

    pub(crate) fn is_in(self, language: Language) -> bool {
        Language::of_text(self.value) == Some(language)
    }

    /// Whether it says that it is an expression, by `${…}` or `=`.
    pub(crate) fn is_marked(self) -> bool {
        Language::of_text(self.value).is_some()
    }

    /// Whether its own element declares a language.
    pub(crate) fn has_language(self) -> bool {
        self.language.is_some()
    }

    /// Whether it could be a variable's name and nothing more.
    pub(crate) fn is_word(self) -> bool {
        self.value.chars().all(|it| it.is_alphanumeric() || it == '_')
    }

    pub(crate) fn formula_in(self, language: Language) -> Formula {
        let language = Language::of_text(self.value).unwrap_or(language);
        self.accept(Expression::parse_as(self.value, language), language)
    }

    /// A bare number or boolean is valid in every language, also in one that needs delimiters.
    pub(crate) fn declared_in(self, language: Language) -> Formula {
        self.bare().unwrap_or_else(|| self.formula_in(language))
    }

    /// Text in a language that is none of ours.
    pub(crate) fn foreign(self, language: &str) -> Formula {
        self.bare().unwrap_or_else(|| {
            if dialect::runs_scripts(self.file()) {
                return self.script(language);
            }
            if let Some(Ok(script)) = self.javascript(language) {
                return script.into();
            }
            let fault = format!(
                "has {} in the language {}, which is not evaluated",
                self.shown(),
                quote(language)
            );
            let help = "Write it as JUEL (${…}) or FEEL (=…), or declare the language `thresher`.";
            self.error("expression-language", fault, help);
            stand_in()
        })
    }

    /// Reports a parse error. What is returned then only lets the other checks go on.
    pub(crate) fn accept(
        self,
        parsed: Result<Expression, ParseError>,
        language: Language,
    ) -> Formula {
        match parsed {
            Ok(parsed) if language == Language::XPath => self.with_data_names(parsed).into(),
            Ok(parsed) if language == Language::Feel => dialect::adapt_feel(self, parsed).into(),
            Ok(parsed) => parsed.into(),
            Err(error) if language == Language::Juel && self.may_be_code(&error) => {
                self.juel_code(false)
            }
            Err(error) => {
                self.refuse(&error);
                stand_in()
            }
        }
    }

    fn bare(self) -> Option<Formula> {
        let parsed = Expression::parse_as(self.value, Language::Native).ok()?;
        let value = parsed.as_constant()?;
        (value.as_bool().is_some() || value.as_number().is_some()).then(|| parsed.clone().into())
    }

    /// BPMN's own XPath function shows its language without a declaration.
    fn undeclared(self) -> Formula {
        let is_xpath = self.value.contains("getDataObject(");
        self.formula_in(if is_xpath { Language::XPath } else { Language::Native })
    }

    /// XPath is the schema's default, which tools write on the root whatever the author meant.
    fn inherited_xpath(self) -> Formula {
        match Expression::parse_as(self.value, Language::XPath) {
            Err(_) if Expression::parse_as(self.value, Language::Native).is_ok() => {
                self.formula_in(Language::Native)
            }
            parsed => self.accept(parsed, Language::XPath),
        }
    }

    /// Some tools give `getDataObject` an id in place of a name.
    fn with_data_names(self, parsed: Expression) -> Expression {
        let arguments = self.value.split(['\'', '"']).skip(1).step_by(2);
        let objects = arguments.filter_map(|id| Some((id, self.piece(id)?.target()?)));
        objects
            .filter(|(_, target)| target.kind() == "dataObject")
            .fold(parsed, |parsed, (id, object)| parsed.renamed(id, object.name_or_id()))
    }

    pub(super) fn refuse(self, error: &ParseError) {
        let (code, help) = match error.kind() {
            ParseErrorKind::UnknownFunction => {
                ("expression-function", "Use a function that Thresher has, or do this in a job.")
            }
            ParseErrorKind::BeanCall => (
                "expression-bean-call",
                "Make the call in a service task before it, and read that task's result here.",
            ),
            ParseErrorKind::Limit => ("expression-limit", "Split it over several tasks."),
            _ => ("expression-syntax", "Correct the expression."),
        };
        let fault = format!("has {}, which cannot be read: {error}", self.shown());
        let span = self.span_from(error.offset()).unwrap_or_else(|| self.span());
        self.about().report(Severity::Error, code, span, fault, help);
    }

    /// The character at an offset of the value, where no entity before it hides its place.
    fn span_from(self, offset: usize) -> Option<std::ops::Range<usize>> {
        let (source, span) = (self.file().source, self.span());
        let written = source.get(span.clone())?;
        let opening =
            if written.starts_with('<') { written.len() } else { written.find(['"', '\''])? + 1 };
        let rest = source.get(span.start + opening..)?.trim_start();
        let rest = rest.strip_prefix("<![CDATA[").unwrap_or(rest).trim_start();
        let after = rest.strip_prefix(self.value.get(..offset)?)?;
        let start = source.len() - after.len();
        Some(start..start + after.chars().next()?.len_utf8())
    }
}

/// It can have any type, so that the model finds no second fault in it.
pub(super) fn stand_in() -> Formula {
    Expression::variable("invalid").into()
}
