//! From settings and the environment to a model, and what the doctor says of it.

use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use wakeful_journal::FaultKind;
use wakeful_models::{Finding, ModelSettings, NO_MODEL_ADVICE};

use super::*;

async fn findings(models: &Models) -> String {
    format!("{:?}", models.check(MAIN_MODEL).await)
}

/// Lists a model without tools, a cloud model, one with a context of its own, and a plain one.
async fn ollama(loaded: Value) -> String {
    let tags = json!({ "models": [
        { "name": "embed:latest" }, { "name": "big:cloud", "remote_host": "elsewhere" },
        { "name": "tuned:latest" }, { "name": "plain:latest" },
    ] });
    let show = async |Json(body): Json<Value>| {
        let is = |name| body["model"].as_str().unwrap().starts_with(name);
        Json(json!({
            "capabilities": if is("embed") { ["embedding"] } else { ["tools"] },
            "parameters": if is("tuned") { "stop  x\nnum_ctx     65536" } else { "" },
            "model_info": { "general.architecture": "q", "q.context_length": 40_000 },
        }))
    };
    let app = Router::new()
        .route("/api/tags", get(Json(tags)))
        .route("/api/ps", get(Json(json!({ "models": loaded }))))
        .route("/api/show", post(show))
        .route("/v1/models", get("{}"));
    serve(app).await.replace("http://", "")
}

#[tokio::test]
async fn having_no_model_is_not_an_error() {
    let not_ollama = serve(Router::new()).await;
    let env = [("OLLAMA_HOST", not_ollama.as_str()), ("OPENAI_API_KEY", " ")];
    let models = load("", &env).await.unwrap();
    assert_eq!(models.infos(), []);
    assert_eq!(models.check(MAIN_MODEL).await, [Finding::Problem(NO_MODEL_ADVICE.to_owned())]);
    assert_eq!(Talk::with(models).ask().await.unwrap_err().kind, FaultKind::Denied);
}

#[tokio::test]
async fn settings_come_before_a_key_and_a_key_before_ollama() {
    let host = ollama(json!([])).await;
    let env = [("OLLAMA_HOST", host.as_str()), ("XAI_API_KEY", "x"), ("ANTHROPIC_API_KEY", "a")];
    for (settings, env, expected) in [
        ("model = 'grok-4.7'", &env[..], "grok-4.7 at api.x.ai (openai-chat, 200000 tokens)"),
        ("", &env[..], "claude-sonnet-5-5 at api.anthropic.com"),
        ("effort = 'high'", &env[..2], "from XAI_API_KEY"),
        ("", &env[..1], "(openai-chat, 40000 tokens), from a running Ollama"),
    ] {
        assert_has(&load(settings, env).await.unwrap().describe(MAIN_MODEL).unwrap(), expected);
    }
}

#[tokio::test]
async fn ollamas_loaded_model_is_preferred_and_its_small_context_is_reported() {
    let host = ollama(json!([{ "name": "plain:latest", "context_length": 8192 }])).await;
    let env = [("OLLAMA_HOST", host.as_str())];
    let models = load("", &env).await.unwrap();
    let info = &models.infos()[0];
    assert_eq!((info.identity.as_str(), info.room), ("openai-chat/plain:latest", 6_144));
    assert_eq!(info.price.unwrap().output, 0.0);
    assert_has(&findings(&models).await, "OLLAMA_CONTEXT_LENGTH");

    let named = async |name| load(&format!("provider = 'ollama'\nmodel = '{name}'"), &env).await;
    assert_eq!(named("tuned").await.unwrap().check(MAIN_MODEL).await, []);
    assert_has(&findings(&named("embed").await.unwrap()).await, "does not support tools");
}

#[tokio::test]
async fn a_base_url_works_however_it_ends() {
    let model = ScriptedModel::start(|_| Reply::text("Hi."));
    for api in Api::ALL {
        for ending in ["/v1'", "/v1/'", "/'", "'"] {
            let settings = model.settings(api).replace('"', "'").replace("/v1'", ending);
            Talk::new(&settings).await.step(done()).await;
        }
    }
    assert_eq!(model.count(), 12);
}

#[tokio::test]
async fn a_providers_key_goes_only_to_the_address_it_is_for() {
    let model = ScriptedModel::start(|_| Reply::text("Hi."));
    let url = model.base_url();
    let env = [("OPENAI_API_KEY", "sk-1"), ("OPENAI_BASE_URL", url.as_str())];
    let elsewhere = format!("provider = 'openai'\nbase_url = '{url}'\n");
    for (settings, env, expected) in [
        (elsewhere.clone(), &env[..1], None),
        (elsewhere + "api_key_env = 'OPENAI_API_KEY'", &env[..1], Some("Bearer sk-1")),
        (String::new(), &env[..], Some("Bearer sk-1")),
    ] {
        Talk::with(load(&settings, env).await.unwrap()).step(done()).await;
        assert_eq!(model.requests().pop().unwrap().header("authorization"), expected);
    }
}

#[tokio::test]
async fn a_missing_or_wrong_key_fails_calls_and_not_the_start() {
    let model = ScriptedModel::replies([]).with_key("right");
    let settings = model.settings(Api::Chat) + "api_key_env = 'MY_KEY'";
    for (key, expected) in [("", "MY_KEY is not set"), ("wrong", "401"), ("a\nb", "Copy it again")]
    {
        let mut talk = Talk::with(load(&settings, &[("MY_KEY", key)]).await.unwrap());
        let fault = talk.ask().await.unwrap_err();
        assert_eq!(fault.kind, FaultKind::Denied);
        assert_has(&fault.detail, expected);
        assert_has(&findings(&talk.models).await, expected);
    }
}

#[tokio::test]
async fn limits_and_prices_come_from_the_settings_or_the_catalog() {
    for (settings, room, prices) in [
        ("model = 'claude-sonnet-5-5'", 968_000, Some([2.0, 2.5])),
        ("model = 'claude-sonnet-5-5'\ncache_ttl = '1h'", 968_000, Some([2.0, 4.0])),
        ("model = 'claude-haiku-4-5-20251001'", 168_000, Some([1.0, 1.25])),
        ("base_url = 'https://openrouter.ai/api/v1'", 968_000, Some([2.0, 2.5])),
        ("model = 'claude-sonnet-5-99'", 119_808, None),
        ("model = 'gpt-x'\ncontext_tokens = 8000", 6_000, None),
        (
            "model = 'gpt-x'\nmax_output_tokens = 28000\nprice = { input = 3, output = 9 }",
            100_000,
            Some([3.0, 3.0]),
        ),
    ] {
        let info = load(settings, &[]).await.unwrap().infos().remove(0);
        assert_eq!(info.room, room, "{settings}");
        assert_eq!(info.price.map(|price| [price.input, price.cache_write]), prices, "{settings}");
    }
    let models =
        load("provider = 'xai'\nfallback = 'spare'\n[spare]\nprovider = 'gemini'", &[]).await;
    assert_eq!(models.unwrap().infos()[0].fallback.as_deref(), Some("spare"));
}

#[tokio::test]
async fn the_helpers_model_is_the_main_one_unless_told_otherwise() {
    let helper = async |settings: &str| load(settings, &[]).await.unwrap().label("helper");
    let own = "base_url = 'http://127.0.0.1:9'\nmodel = 'big'";
    assert_eq!(helper(own).await, None);
    assert_eq!(helper(&format!("{own}\neffort = 'low'")).await.unwrap(), "big at 127.0.0.1:9");
    assert_eq!(
        helper(&format!("{own}\n[helper]\nmodel = 'small'")).await.unwrap(),
        "small at 127.0.0.1:9"
    );
    assert!(helper("provider = 'anthropic'").await.is_some());
    assert_eq!(helper("api = 'local'\n[helper]\neffort = 'high'").await, None);
}

#[tokio::test]
async fn a_table_that_cannot_work_says_why() {
    for (settings, expected) in [
        ("fallback = 'main'", "[models.main]: `fallback`"),
        ("fallback = 'nobody'", "`nobody` is not one"),
        ("base_url = 'localhost:8080'", "not an HTTP address"),
        ("base_url = 'http://127.0.0.1:8080'", "`model` is missing"),
        ("provider = 'xai'\napi_key_env = 'xai-123'", "not the key itself"),
        ("provider = 'xai'\napi_key_env = 'gsk_abcDEF123'", "not the key itself"),
        ("provider = 'xai'\nmax_output_tokens = 900000", "no room"),
        ("provider = 'xai'\ncontext_tokens = 0", "no room"),
        ("provider = 'xai'\nprice = { input = -1, output = nan }", "zero or more"),
        ("args = ['-x']", "need `api = \"local\"`"),
        ("api = 'local'\nmodel = 'a/../b'", "neither a .gguf file nor"),
        ("[spare]\neffort = 'high'", "[models.spare]: it does not say where"),
    ] {
        assert_has(&load(settings, &[]).await.err().unwrap().to_string(), expected);
    }
    for (settings, expected) in
        [("cache_ttl = '5 parsecs'", "\"5m\""), ("modle = 'x'", "unknown field")]
    {
        assert_has(&toml::from_str::<ModelSettings>(settings).unwrap_err().to_string(), expected);
    }
}

#[tokio::test]
async fn the_doctor_reads_llama_cpps_props_and_mentions_an_unknown_price() {
    let props = json!({
        "chat_template_caps": { "supports_tools": false },
        "default_generation_settings": { "n_ctx": 4096 },
    });
    let url = serve(Router::new().route("/props", get(Json(props)))).await;
    let models = load(&format!("base_url = '{url}/v1'\nmodel = 'm'"), &[]).await.unwrap();
    for expected in ["leaves out tools", "context_tokens = 4096", "spending cap"] {
        assert_has(&findings(&models).await, expected);
    }
    let model = ScriptedModel::replies([]);
    let settings = model.settings(Api::Anthropic) + "price = { input = 0, output = 0 }";
    assert_eq!(load(&settings, &[]).await.unwrap().check(MAIN_MODEL).await, []);
}
