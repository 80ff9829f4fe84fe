//! The browsers that are signed in, and the one-time codes that sign them in.

use wakeful_journal::{Time, UserId};

use crate::sql::Row;
use crate::{Error, Result, Store, random_id};

/// For a user. Past it, the one that was seen longest ago is signed out.
const MAX_DEVICES: u64 = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    pub id: String,
    pub user: UserId,
    pub name: String,
    pub created_at: Time,
    pub last_seen_at: Time,
    /// Its Web Push subscription, as JSON.
    pub push: Option<String>,
}

macro_rules! select_devices {
    ($rest:literal) => {
        concat!("SELECT id, user_id, name, created_at, last_seen_at, push FROM devices ", $rest)
    };
}

impl Store {
    pub async fn add_sign_in_code(
        &self,
        user: &UserId,
        hash: Vec<u8>,
        now: Time,
        expires_at: Time,
    ) -> Result<()> {
        let user = user.clone();
        self.write(move |sql| async move {
            sql.run("DELETE FROM sign_in_codes WHERE expires_at <= $1", &[&now]).await?;
            let insert =
                "INSERT INTO sign_in_codes (hash, user_id, expires_at) VALUES ($1, $2, $3)";
            sql.run(insert, &[&hash, &user, &expires_at]).await
        })
        .await
    }

    /// Uses up the code, and makes a device that is known by the hash of its cookie.
    pub async fn sign_in(
        &self,
        code: Vec<u8>,
        cookie: Vec<u8>,
        name: String,
        now: Time,
    ) -> Result<Option<Device>> {
        self.write(move |sql| async move {
            let take = "DELETE FROM sign_in_codes WHERE hash = $1 AND expires_at > $2 RETURNING user_id";
            let Some(user) = sql.value(take, &[&code, &now]).await? else { return Ok(None) };
            let device = Device { id: format!("device_{}", random_id()), user, name, created_at: now, last_seen_at: now, push: None };
            sql.run(
                "DELETE FROM devices WHERE user_id = $1 AND id NOT IN
                     (SELECT id FROM devices WHERE user_id = $1 ORDER BY last_seen_at DESC LIMIT $2)",
                &[&device.user, &(MAX_DEVICES - 1)],
            )
            .await?;
            let insert = "INSERT INTO devices (id, user_id, hash, name, created_at, last_seen_at) VALUES ($1, $2, $3, $4, $5, $5)";
            sql.run(insert, &[&device.id, &device.user, &cookie, &device.name, &now]).await?;
            Ok(Some(device))
        })
        .await
    }

    /// The device with this cookie, unless it has not been seen since then.
    pub async fn device(&self, cookie: Vec<u8>, seen_since: Time) -> Result<Option<Device>> {
        self.read(move |sql| async move {
            let select = select_devices!("WHERE hash = $1 AND last_seen_at >= $2");
            Ok(sql.all(select, &[&cookie, &seen_since], read_device).await?.pop())
        })
        .await
    }

    pub async fn devices(&self, user: &UserId, seen_since: Time) -> Result<Vec<Device>> {
        let user = user.clone();
        self.read(move |sql| async move {
            let select = select_devices!(
                "WHERE user_id = $1 AND last_seen_at >= $2 ORDER BY created_at, id"
            );
            sql.all(select, &[&user, &seen_since], read_device).await
        })
        .await
    }

    pub async fn see_device(&self, id: String, now: Time) -> Result<()> {
        self.write(move |sql| async move {
            sql.run("UPDATE devices SET last_seen_at = $2 WHERE id = $1", &[&id, &now]).await
        })
        .await
    }

    pub async fn set_push(&self, user: &UserId, id: String, push: Option<String>) -> Result<()> {
        let user = user.clone();
        self.write(move |sql| async move {
            // What came before the first subscription is not news.
            let catch_up = "UPDATE conversations SET pushed_seq = said_seq
                            WHERE user_id = $1 AND said_seq > read_seq AND said_seq > pushed_seq
                            AND NOT EXISTS (SELECT 1 FROM devices WHERE user_id = $1 AND push IS NOT NULL)";
            sql.run(catch_up, &[&user]).await?;
            // A browser that signs in again brings its subscription along.
            sql.run("UPDATE devices SET push = NULL WHERE user_id = $1 AND push = $2", &[&user, &push]).await?;
            sql.run("UPDATE devices SET push = $3 WHERE user_id = $1 AND id = $2", &[&user, &id, &push]).await
        })
        .await
    }

    pub async fn remove_device(&self, user: &UserId, id: String) -> Result<()> {
        let user = user.clone();
        self.write(move |sql| async move {
            let delete = "DELETE FROM devices WHERE user_id = $1 AND id = $2 RETURNING id";
            sql.row(delete, &[&user, &id]).await?.map(drop).ok_or(Error::NotFound("device"))
        })
        .await
    }
}

fn read_device(row: &mut Row) -> Result<Device> {
    Ok(Device {
        id: row.next()?,
        user: row.next()?,
        name: row.next()?,
        created_at: row.next()?,
        last_seen_at: row.next()?,
        push: row.next()?,
    })
}
