//! What the app needs to set a model up: the providers, a typed key, and proof that it works.

use wakeful_models::providers;

use super::*;

async fn typed(settings: &str, key: &str, env: &[(&str, &str)]) -> Result<Models, Error> {
    let table = ModelSettings { api_key: Some(key.into()), ..toml::from_str(settings).unwrap() };
    load_tables([(MAIN_MODEL.to_owned(), table)].into(), Path::new("/nonexistent"), env).await
}

#[tokio::test]
async fn each_provider_is_proved_with_a_typed_key_and_no_tools() {
    assert_eq!(providers().len(), 6);
    for provider in providers() {
        let model = ScriptedModel::replies([Reply::text(" Hello there!\n")]).with_key("typed");
        let settings = format!("provider = '{}'\nbase_url = '{}'", provider.id, model.base_url());
        let models = typed(&settings, " typed\n", &[]).await.unwrap();
        assert_eq!(models.prove(MAIN_MODEL).await.unwrap(), "Hello there!");
        let request = model.request(0).await;
        assert_eq!((Some(&*request.model), request.body.get("tools")), (provider.model, None));
    }
}

#[tokio::test]
async fn an_empty_reply_proves_nothing() {
    for api in Api::ALL {
        let model = ScriptedModel::replies([Reply::empty()]);
        let models = load(&model.settings(api), &[]).await.unwrap();
        assert_has(&models.prove(MAIN_MODEL).await.unwrap_err().detail, "empty reply");
    }
}

#[tokio::test]
async fn a_typed_key_wins_over_variables_and_stays_out_of_faults() {
    let model = ScriptedModel::replies([Reply::status(401, "sk-typed is revoked")]);
    let model = model.with_key("sk-typed");
    let url = model.base_url();
    let env = [("OPENAI_BASE_URL", url.as_str()), ("OPENAI_API_KEY", "other")];
    let models = typed("provider = 'openai'", "sk-typed", &env).await.unwrap();
    let detail = models.prove(MAIN_MODEL).await.unwrap_err().detail;
    assert_has(&detail, "[key] is revoked");
    assert!(!detail.contains("API_KEY"), "{detail}");

    // Whose key it is cannot be guessed from the environment.
    let error = typed("", "sk-typed", &env).await.err().unwrap();
    assert_has(&error.to_string(), "does not say where");
}

#[tokio::test]
async fn a_key_that_was_copied_badly_is_not_sent() {
    let model = ScriptedModel::replies([]);
    for (api, key) in Api::ALL.into_iter().zip(["sk a", "sk\na", "sk\u{200b}…"]) {
        let models = typed(&model.settings(api), key, &[]).await.unwrap();
        assert_has(&models.prove(MAIN_MODEL).await.unwrap_err().detail, "Copy it again");
    }
    assert_eq!(model.count(), 0);
}

#[test]
fn a_table_names_a_place_unless_it_leaves_that_to_be_found() {
    let names = |table: &str| toml::from_str::<ModelSettings>(table).unwrap().names_a_place();
    let placed = ["provider = 'xai'", "base_url = 'http://a'", "api = 'local'", "model = 'gpt-6'"];
    assert!(placed.into_iter().all(names));
    assert!(!["", "effort = 'high'", "model = 'mine'"].into_iter().any(names));
    assert!(toml::from_str::<ModelSettings>("api_key = 'sk'").is_err());
}
