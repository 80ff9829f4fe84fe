//! What `wakeful doctor` says about a model.

use std::time::Duration;

use reqwest::Method;
use wakeful_journal::Fault;

use crate::http::Endpoint;
use crate::model::Model;
use crate::{Provider, fault, ollama};

const WAIT: Duration = Duration::from_secs(10);
/// With less, the instructions and the tools leave little room for work.
const ROOMY_CONTEXT: u64 = 16_000;

/// Something wrong, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// The model cannot do its work.
    Problem(String),
    Warning(String),
}

pub(crate) async fn check(model: &Model) -> Vec<Finding> {
    let mut findings = match model.local() {
        Some(server) => server.check().await,
        None => remote(model).await.unwrap_or_else(|fault| vec![Finding::Problem(fault.detail)]),
    };
    if model.price.is_none() && model.provider != Some(Provider::Openrouter) {
        findings.push(Finding::Warning(format!(
            "The price of {} is not known, so the spending cap cannot count it. Set `price = \
             {{ input = …, output = … }}` in its table: dollars for a million tokens, or 0 if free.",
            model.id
        )));
    }
    findings
}

async fn remote(model: &Model) -> Result<Vec<Finding>, Fault> {
    let endpoint = model.endpoint().await?;
    // OpenRouter lists its models to anyone, so that would not try the key.
    let route = if model.provider == Some(Provider::Openrouter) { "key" } else { "models" };
    let request = endpoint.request(Method::GET, model.api, route)?.timeout(WAIT);
    let response = request.send().await.map_err(|error| fault::unreachable(&endpoint, error))?;
    match response.status().as_u16() {
        200..300 => {}
        // Not every server lists its models.
        404 | 405 if model.provider.is_none() => {}
        _ => return Err(fault::of_response(&endpoint, response).await),
    }
    Ok(match model.provider {
        Some(Provider::Ollama) => on_ollama(model, &endpoint).await,
        Some(_) => Vec::new(),
        None => on_llama_cpp(model.context, &endpoint).await,
    })
}

async fn on_ollama(model: &Model, endpoint: &Endpoint) -> Vec<Finding> {
    let id = &model.id;
    let Some(installed) = ollama::choose(endpoint, Some(id)).await else {
        return vec![Finding::Problem(format!("Ollama has no {id}. Run `ollama pull {id}`."))];
    };
    let mut findings = Vec::new();
    if !installed.tools {
        let text = format!("{id} does not support tools. Pull a model that does, and set `model`.");
        findings.push(Finding::Problem(text));
    }
    let context = installed.known_context.unwrap_or(model.context);
    if context < ROOMY_CONTEXT.max(model.context) {
        findings.push(Finding::Warning(format!(
            "Ollama seems to give {id} only {context} tokens, and silently drops what does not \
             fit. Start it with OLLAMA_CONTEXT_LENGTH=32768 or more, and set `context_tokens` to \
             the same."
        )));
    }
    findings
}

/// Any other server has no `/props`, and so nothing to report.
pub(crate) async fn on_llama_cpp(context: u64, endpoint: &Endpoint) -> Vec<Finding> {
    let props = endpoint.ask("/props", None, WAIT).await.unwrap_or_default();
    let caps = &props["chat_template_caps"];
    let mut findings = Vec::new();
    if caps["supports_tools"] == false || caps["supports_tool_calls"] == false {
        findings.push(Finding::Problem(
            "The model's chat template leaves out tools, so the bot could do nothing. Choose a \
             model that supports them, or give it a template that does (`chat_template`, or \
             llama-server's --chat-template-file)."
                .to_owned(),
        ));
    }
    if let Some(real) = props["default_generation_settings"]["n_ctx"].as_u64()
        && (1..context).contains(&real)
    {
        findings.push(Finding::Warning(format!(
            "The server's context is {real} tokens, not {context}. Set `context_tokens = {real}`."
        )));
    }
    findings
}
