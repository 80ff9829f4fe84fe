//! What the rest of the server asks of computers.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use wakeful_guest::protocol::{MAX_ID_BYTES, MAX_REQUEST_BYTES, Reply, Request};

use crate::computer::Computer;
use crate::link::{Link, is_hang_up, out_of_turn, promptly};
use crate::sandbox::{self, Recipe};
use crate::{Config, Ending, Error, Job, Mount, Outcome, Reading, State, mount};

/// With pauses that double, this is about an hour.
const RELEASE_ATTEMPTS: u32 = 15;

/// Every user's computer. Dropping the last clone leaves them running, as the server's death does.
#[derive(Clone)]
pub struct Computers {
    recipe: Arc<Recipe>,
    by_folder: Arc<Mutex<HashMap<PathBuf, Arc<Computer>>>>,
}

impl Computers {
    pub fn new(config: Config) -> Self {
        Self { recipe: Arc::new(Recipe::new(config)), by_folder: Arc::default() }
    }

    /// Finds the computers that outlived the last server, and gives them back their network.
    pub async fn reconnect(&self) {
        let root = self.recipe.config.root.clone();
        let Ok(folders) = tokio::task::spawn_blocking(move || sandbox::left_awake(&root)).await
        else {
            return;
        };
        let mut tasks = tokio::task::JoinSet::new();
        for computer in folders.into_iter().map(|folder| self.at(folder)) {
            tasks.spawn(async move { computer.find().await.err() });
        }
        for error in tasks.join_all().await.into_iter().flatten() {
            tracing::warn!(%error, "could not reconnect to a computer");
        }
    }

    pub async fn state(&self, user: &str) -> State {
        self.of(user).state().await
    }

    /// Wakes the computer for the call `id`, and keeps it awake until the call comes, or for a
    /// minute. Returns the generation, which names this boot.
    pub async fn wake(&self, user: &str, id: &str) -> Result<String, Error> {
        let request = Request::Expect { id: checked(id)? };
        let mut link = self.of(user).wake().await?;
        link.ask(&request).await?;
        Ok(link.generation)
    }

    /// Starts the call, or attaches to its first run, and waits for its end. Dropping the future
    /// leaves it running. If `generation` is over, nothing is run and the ending is unknown.
    pub async fn run(&self, user: &str, generation: &str, id: &str, job: Job) -> Outcome {
        let request = match checked(id).and_then(|id| within_limit(Request::Run { id, job })) {
            Ok(request) => request,
            Err(error) => return Err(error.to_string()).into(),
        };
        // Asking again is safe, and tells a dropped connection from a dead computer.
        for _ in 0..3 {
            let Some(mut link) = self.still_in(user, generation).await else { break };
            match link.ask_and_wait(&request).await {
                Ok(Reply::Ended(outcome)) => return outcome,
                Err(error) if is_hang_up(&error) => {}
                _ => break,
            }
        }
        Ending::Unknown.into()
    }

    /// Ends the call, or sees to it that it never starts, and returns what it had to show.
    pub async fn stop(&self, user: &str, generation: &str, id: &str) -> Outcome {
        match self.tell(user, generation, Request::Stop { id: id.to_owned() }).await {
            Some(Reply::Ended(outcome)) => outcome,
            _ => Ending::Unknown.into(),
        }
    }

    /// Lets the computer forget the call's output, and so fall asleep.
    pub async fn release(&self, user: &str, generation: &str, id: &str) {
        let (this, [user, generation, id]) =
            (self.clone(), [user, generation, id].map(str::to_owned));
        // A guest that missed this would never sleep, so it is told again after the caller has gone.
        let release = tokio::spawn(async move {
            for attempt in 0..RELEASE_ATTEMPTS {
                let link = this
                    .of(&user)
                    .find()
                    .await
                    .map(|link| link.filter(|it| it.generation == generation));
                match link {
                    Ok(None) => return,
                    Ok(Some(mut link)) => {
                        if link.ask(&Request::Release { id: id.clone() }).await.is_ok() {
                            return;
                        }
                    }
                    Err(error) => tracing::warn!(user, %error),
                }
                tokio::time::sleep(std::time::Duration::from_millis(100 << attempt)).await;
            }
        });
        _ = release.await;
    }

    /// At most `limit` lines of a file or of a folder's list, from the line numbered `offset`.
    pub async fn read(
        &self,
        user: &str,
        path: &str,
        offset: u64,
        limit: u64,
    ) -> Result<Reading, Error> {
        let request = within_limit(Request::Read { path: path.to_owned(), offset, limit })?;
        match self.of(user).wake().await?.ask(&request).await? {
            Reply::Read(reading) => Ok(reading),
            _ => Err(out_of_turn()),
        }
    }

    /// A whole file. The guest opens it, so no link in it leads to the server's files.
    pub async fn fetch(&self, user: &str, path: &str, max_bytes: usize) -> Result<Vec<u8>, Error> {
        let request = within_limit(Request::Fetch { path: path.to_owned(), max_bytes })?;
        let mut link = self.of(user).wake().await?;
        match link.ask(&request).await? {
            Reply::File => Ok(link.receive_file(max_bytes).await?),
            _ => Err(out_of_turn()),
        }
    }

    /// Fails with [`Error::Busy`] if the computer has work, unless `force` ends that work.
    pub async fn sleep(&self, user: &str, force: bool) -> Result<(), Error> {
        let computer = self.of(user);
        if force { computer.end().await } else { computer.sleep().await }
    }

    /// Ends everything and resets the system layer. The home is kept.
    pub async fn rebuild(&self, user: &str) -> Result<(), Error> {
        self.of(user).rebuild().await
    }

    /// Runs a command on a throwaway computer. The error says how to mend what is wrong.
    pub async fn check(&self) -> Result<(), Error> {
        let config = &self.recipe.config;
        for mount in &config.mounts {
            mount.find().map_err(Error::Refused)?;
        }
        let folder = fs::create_dir_all(&config.root)
            .and_then(|()| tempfile::tempdir_in(&config.root))
            .map_err(|error| sandbox::cannot_prepare(&config.root, &error))?;
        let computer = Computer::new(folder.path().to_owned(), Arc::clone(&self.recipe));
        let job = Job::Shell { command: "ls".to_owned() };
        let request = Request::Run { id: "check".to_owned(), job };
        let reply = promptly(computer.wake().await?.ask_and_wait(&request)).await;
        computer.end().await?;
        match reply? {
            Reply::Ended(Outcome { ending: Ending::Succeeded, .. }) => Ok(()),
            Reply::Ended(Outcome { text, .. }) => Err(Error::CannotStart(format!(
                "It needs bash and coreutils under /usr or /bin, so install them. It said: {text}"
            ))),
            _ => Err(out_of_turn()),
        }
    }

    /// A folder that shows read-only at [`MIRROR`](crate::MIRROR). It may not exist yet.
    pub fn mirror(&self, user: &str) -> PathBuf {
        sandbox::mirror(&self.folder(user))
    }

    /// Each shared folder, after the path that it has inside.
    pub fn mounts(&self) -> Vec<(String, Mount)> {
        mount::places(&self.recipe.config.mounts)
    }

    async fn tell(&self, user: &str, generation: &str, request: Request) -> Option<Reply> {
        let reply = self.still_in(user, generation).await?.ask(&request).await;
        reply.inspect_err(|error| tracing::warn!(user, %error, ?request)).ok()
    }

    async fn still_in(&self, user: &str, generation: &str) -> Option<Link> {
        let found = self.of(user).find().await;
        let link = found.inspect_err(|error| tracing::warn!(user, %error)).ok()??;
        (link.generation == generation).then_some(link)
    }

    fn of(&self, user: &str) -> Arc<Computer> {
        self.at(self.folder(user))
    }

    fn at(&self, folder: PathBuf) -> Arc<Computer> {
        let mut all = self.by_folder.lock().unwrap_or_else(PoisonError::into_inner);
        let new = |folder: &PathBuf| Computer::new(folder.clone(), Arc::clone(&self.recipe));
        Arc::clone(all.entry(folder).or_insert_with_key(new))
    }

    /// Whatever a user's id holds, it names one folder of its own.
    fn folder(&self, user: &str) -> PathBuf {
        let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"_-".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02x}"),
        };
        let name: String = user.bytes().map(escape).collect();
        self.recipe.config.root.join(if name.is_empty() { "%" } else { &name })
    }
}

fn checked(id: &str) -> Result<String, Error> {
    let too_long = || format!("A call's id is limited to {MAX_ID_BYTES} bytes. Use a shorter one.");
    (id.len() <= MAX_ID_BYTES).then(|| id.to_owned()).ok_or_else(|| Error::Refused(too_long()))
}

fn within_limit(request: Request) -> Result<Request, Error> {
    match serde_json::to_vec(&request) {
        Ok(json) if json.len() <= MAX_REQUEST_BYTES => Ok(request),
        _ => Err(Error::Refused(format!(
            "The call is over the limit of {} MB, so nothing was done. Do it in smaller parts.",
            MAX_REQUEST_BYTES >> 20
        ))),
    }
}
