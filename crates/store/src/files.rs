//! Files that go with messages, and pictures that a model has seen. Events hold only their ids.

use wakeful_journal::{Attachment, ConversationId, FileId, Image, UserId};

use crate::sql::Row;
use crate::{Error, Result, Store, random_id};

pub const MAX_FILE_BYTES: usize = 50_000_000;

pub struct NewFile {
    pub name: String,
    pub media_type: String,
    pub bytes: Vec<u8>,
    pub picture: Option<Picture>,
}

/// A copy of a picture that is small enough for a model.
pub struct Picture {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredFile {
    pub id: FileId,
    pub name: String,
    pub media_type: String,
    pub size: u64,
    pub image: Option<Image>,
}

impl StoredFile {
    /// `path` is where the bot finds it on its computer.
    pub fn attached_at(self, path: String) -> Attachment {
        let Self { id, name, media_type, size, image } = self;
        Attachment { file: id, name, media_type, size, path, image }
    }
}

impl Store {
    pub async fn add_file(
        &self,
        user: &UserId,
        conversation: &ConversationId,
        file: NewFile,
    ) -> Result<StoredFile> {
        let (user, conversation) = (user.clone(), conversation.clone());
        let NewFile { name, media_type, bytes, picture } = file;
        let (picture_type, picture) = picture.map(|p| (p.media_type, p.bytes)).unzip();
        let (id, size) = (FileId::mint(random_id()), bytes.len() as u64);
        self.write(move |sql| async move {
            let row = sql.row(
                "INSERT INTO files (id, user_id, conversation_id, name, media_type, size, picture_type, picture, bytes)
                 SELECT $1, user_id, id, $4, $5, $6, $7, $8, $9 FROM conversations WHERE user_id = $2 AND id = $3
                 RETURNING id, name, media_type, size, picture_type",
                &[&id, &user, &conversation, &name, &media_type, &size, &picture_type, &picture, &bytes],
            )
            .await?;
            read_file(&mut row.ok_or(Error::NotFound("conversation"))?)
        })
        .await
    }

    /// Describes a file of the conversation.
    pub async fn file(
        &self,
        user: &UserId,
        conversation: &ConversationId,
        id: &FileId,
    ) -> Result<StoredFile> {
        let (user, conversation, id) = (user.clone(), conversation.clone(), id.clone());
        self.read(move |sql| async move {
            let select = "SELECT id, name, media_type, size, picture_type FROM files
                          WHERE user_id = $1 AND conversation_id = $2 AND id = $3";
            let row = sql.row(select, &[&user, &conversation, &id]).await?;
            read_file(&mut row.ok_or(Error::NotFound("file"))?)
        })
        .await
    }

    pub async fn file_with_bytes(
        &self,
        user: &UserId,
        id: &FileId,
    ) -> Result<(StoredFile, Vec<u8>)> {
        let (user, id) = (user.clone(), id.clone());
        self.read(move |sql| async move {
            let select = "SELECT id, name, media_type, size, picture_type, bytes FROM files
                          WHERE user_id = $1 AND id = $2";
            let mut row = sql.row(select, &[&user, &id]).await?.ok_or(Error::NotFound("file"))?;
            Ok((read_file(&mut row)?, row.next()?))
        })
        .await
    }

    pub async fn picture(&self, user: &UserId, id: &FileId) -> Result<Option<Vec<u8>>> {
        let (user, id) = (user.clone(), id.clone());
        self.read(move |sql| async move {
            sql.value("SELECT picture FROM files WHERE user_id = $1 AND id = $2", &[&user, &id])
                .await
        })
        .await
    }
}

fn read_file(row: &mut Row) -> Result<StoredFile> {
    let id: FileId = row.next()?;
    let (name, media_type, size) = (row.next()?, row.next()?, row.next()?);
    let picture_type: Option<String> = row.next()?;
    let image = picture_type.map(|media_type| Image { file: id.clone(), media_type });
    Ok(StoredFile { id, name, media_type, size, image })
}
