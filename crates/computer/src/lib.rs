//! Each user's computer: sandbox, sleep and wake, proxy.
