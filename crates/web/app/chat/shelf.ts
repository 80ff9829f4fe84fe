// What the chat keeps on this device in IndexedDB: unsent messages, and the files of drafts.

type Shelf = "outbox" | "draft-files";

let opened: Promise<IDBDatabase> | undefined;

function open() {
  opened ??= new Promise<IDBDatabase>((resolve, reject) => {
    const request = indexedDB.open("wakeful-chat", 1);
    request.onupgradeneeded = () => {
      request.result.createObjectStore("outbox");
      request.result.createObjectStore("draft-files");
    };
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
  return opened;
}

/** Resolves once the transaction is on disk. */
async function transact<T>(
  shelf: Shelf,
  mode: IDBTransactionMode,
  work: (store: IDBObjectStore) => IDBRequest<T>,
) {
  try {
    const transaction = (await open()).transaction(shelf, mode, { durability: "strict" });
    const request = work(transaction.objectStore(shelf));
    return await new Promise<T>((resolve, reject) => {
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
    });
  } catch (error) {
    // Phones close the connections of a page that slept.
    opened = undefined;
    throw error;
  }
}

export function shelf<T>(name: Shelf) {
  return {
    all: () => transact<T[]>(name, "readonly", (store) => store.getAll()),
    get: (key: string) => transact<T | undefined>(name, "readonly", (store) => store.get(key)),
    put: (key: string, value: T) => transact(name, "readwrite", (store) => store.put(value, key)),
    remove: (key: string) => transact(name, "readwrite", (store) => store.delete(key)),
    /** Does nothing if another tab has removed it. */
    replace: (key: string, value: T) =>
      transact(name, "readwrite", (store) => {
        const found = store.getKey(key);
        found.onsuccess = () => found.result !== undefined && store.put(value, key);
        return found;
      }),
  };
}
