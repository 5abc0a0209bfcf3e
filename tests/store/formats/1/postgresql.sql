CREATE TABLE about (
	format INTEGER NOT NULL, 
	key_check BYTEA NOT NULL, 
	PRIMARY KEY (format)
);
CREATE TABLE baselines (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (root, key)
);
CREATE TABLE clearances (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (root, key)
);
CREATE TABLE configs (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	copy VARCHAR COLLATE "C", 
	PRIMARY KEY (root, key)
);
CREATE TABLE copies (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (root, key)
);
CREATE TABLE credentials (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	copy VARCHAR COLLATE "C", 
	PRIMARY KEY (root, key)
);
CREATE TABLE deployments (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	copy VARCHAR COLLATE "C", 
	server VARCHAR COLLATE "C", 
	config VARCHAR COLLATE "C", 
	serial BIGINT, 
	PRIMARY KEY (root, key)
);
CREATE TABLE edits (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (root, key)
);
CREATE TABLE events (
	id BIGSERIAL NOT NULL, 
	root VARCHAR COLLATE "C" NOT NULL, 
	stack VARCHAR COLLATE "C" NOT NULL, 
	time FLOAT NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE findings (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (root, key)
);
CREATE TABLE hooks (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (root, key)
);
CREATE TABLE inputs (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (root, key)
);
CREATE TABLE intents (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (root, key)
);
CREATE TABLE marks (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (root, key)
);
CREATE TABLE outlines (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	name VARCHAR COLLATE "C", 
	deleted FLOAT, 
	PRIMARY KEY (root, key)
);
CREATE TABLE requests (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	input VARCHAR COLLATE "C", 
	PRIMARY KEY (root, key)
);
CREATE TABLE roots (
	id VARCHAR COLLATE "C" NOT NULL, 
	project VARCHAR COLLATE "C" NOT NULL, 
	name VARCHAR COLLATE "C", 
	epoch BIGINT NOT NULL, 
	revision BIGINT NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (project, name)
);
CREATE TABLE settled_edits (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (root, key)
);
CREATE TABLE signals (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	copy VARCHAR COLLATE "C", 
	serial BIGINT, 
	PRIMARY KEY (root, key)
);
CREATE TABLE snapshots (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	input VARCHAR COLLATE "C", 
	PRIMARY KEY (root, key)
);
CREATE TABLE tombstones (
	root VARCHAR COLLATE "C" NOT NULL, 
	key VARCHAR COLLATE "C" NOT NULL, 
	body BYTEA NOT NULL, 
	PRIMARY KEY (root, key)
);
CREATE INDEX by_access_key ON credentials (key);
CREATE INDEX by_answer ON deployments (root, serial);
CREATE INDEX by_arrival ON signals (root, serial);
CREATE INDEX by_config_id ON configs (key);
CREATE INDEX by_deployment_id ON deployments (key);
CREATE INDEX by_id ON outlines (key);
CREATE INDEX by_root ON events (root, id);
CREATE INDEX by_stack ON events (stack, id);
CREATE INDEX ix_configs_copy ON configs (copy);
CREATE INDEX ix_credentials_copy ON credentials (copy);
CREATE INDEX ix_deployments_config ON deployments (config);
CREATE INDEX ix_deployments_copy ON deployments (copy);
CREATE INDEX ix_deployments_server ON deployments (server);
CREATE INDEX ix_outlines_name ON outlines (name);
CREATE INDEX ix_signals_copy ON signals (copy);
