//! What it means that an extension was not read. What is not known to be safe is dropped.

use crate::Effect;
use crate::cursor::Tag;

/// Hints for tools and for the job executor, and settings of features that only tools use.
const HINTS: &str = "exclusive jobPriority properties property userTaskForm formRefBinding \
    formRefVersion formFieldValidation localization documentation historyLevel isEagerExecutionFetching \
    fallbackToDefaultTenant processInstanceName completeAsync triggerable autoComplete category \
    failedJobRetryTimeCycle jobCategory businessCalendarName enableEagerExecutionTreeFetching \
    noWaitStatesAsyncLeave sameDeployment scope";

/// What is read wherever its engine reads it. Anywhere else it is a modeler's leftover.
const READ_ELSEWHERE: &str = "assignee candidateUsers candidateGroups candidateStarterUsers \
    candidateStarterGroups class collection connector decisionRef decisionRefBinding decisionRefVersion \
    decisionRefVersionTag delegateExpression dueDate elementVariable errorCodeVariable errorMessage \
    errorMessageVariable escalationCodeVariable expression field formData formKey formProperty formRef \
    formDefinition in out initiator inputOutput mapDecisionResult priority resultVariable \
    resultVariableName taskDefinition taskHeaders taskListener taskPriority topic type versionTag \
    calledElementBinding calledElementVersion calledElementVersionTag historyTimeToLive \
    isStartableInTasklist errorEventDefinition variableName variableEvents subscription ioMapping \
    assignmentDefinition bindingType retries target scriptFormat";

/// What only changes what is shown, or when.
const DIFFERING: &str = "followUpDate calledElementTenantId decisionRefTenantId owner \
    createOverviewVariable storeAsTransientVariable storeResultVariableAsTransient transient \
    linkedResources jobPriorityDefinition";

/// `value` is that of an attribute of `tag`; without one, `tag` is the extension itself.
pub(crate) fn effect(tag: Tag<'_>, name: &str, value: Option<&str>) -> Effect {
    let is_in = |list: &str| list.split(' ').any(|it| it == name);
    let is_empty = value.is_none()
        && tag.element.children.is_empty()
        && tag.element.attributes.is_empty()
        && tag.element.text().is_none();
    if name.starts_with("async")
        || is_in(HINTS)
        || is_in(READ_ELSEWHERE)
        || is_empty
        || value == Some("false")
    {
        Effect::Harmless
    } else if is_in(DIFFERING) || (name, tag.kind()) == ("businessKey", "formData") {
        Effect::Differs
    } else {
        Effect::Dropped
    }
}
