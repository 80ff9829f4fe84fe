//! A scripted model, a simulator and fakes, for tests only.
