BEGIN TRANSACTION;
CREATE TABLE annotators (
	id INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	token VARCHAR, 
	taught INTEGER NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (name), 
	UNIQUE (token)
);
INSERT INTO "annotators" VALUES(1,'simulated a','link-a',2);
INSERT INTO "annotators" VALUES(2,'simulated b','link-b',2);
CREATE TABLE campaign (
	facts JSON NOT NULL
);
INSERT INTO "campaign" VALUES('{"labels": {"names": ["acquired", "based_in", "born_in", "founded", "no_relation", "works_for"], "no_relation": ["no_relation", "NA", "Other", "none"]}, "definitions": ["HEAD acquired TAIL", "HEAD based_in TAIL", "HEAD born_in TAIL", "HEAD founded TAIL", "HEAD no_relation TAIL", "HEAD works_for TAIL"], "settings": {"instruction_share": 0.1, "quiz_share": 0.1, "random_share": 0.1, "order": "doubt", "examples": 2, "questions": 1, "pass_mark": 0.7, "attempts": 3, "check_share": 0.05, "votes": 5, "stop_early": true, "threshold": 0.7}, "seed": 1, "trained_with": {"sources": {"labeled": ["labeled.jsonl"], "unlabeled": ["unlabeled.jsonl"]}, "settings": {"method": "frozen", "encoder": "tiny", "seed": 1, "closed_set": false, "no_relation": ["no_relation", "NA", "Other", "none"], "no_relation_share": null, "threshold": null, "max_candidates": null, "rounds": 1, "max_tokens": 256, "precision": "auto", "teacher.steps": 5, "student.pool_epochs": 1, "student.max_pool_steps": 2000, "student.seed_epochs": 1, "student.batch_size": 32, "student.learning_rate": 3e-05, "student.linear_decay": true, "student.frozen_share": 0.5, "student.negative_loss": true, "paper.pool_epochs": 20, "paper.max_pool_steps": null, "paper.seed_epochs": 20, "paper.batch_size": 32, "paper.learning_rate": 0.01, "paper.linear_decay": false, "paper.frozen_share": 0.0, "paper.hidden_layer": true, "corpus.sample": 6000, "corpus.block_rows": 8192, "corpus.max_bad_share": 0.01, "corpus.max_student_rows": 1000000, "distant.training": "at_least_one", "distant.max_rows": 10000, "extract.language": "en", "extract.lines": false, "extract.text_column": "text", "extract.ignore_case": false, "extract.types": {}, "extract.type_pairs": [], "extract.max_pairs": 200, "extract.symmetric": [], "extract.min_confidence": 0.0, "extract.evidence": 5, "crowd.instruction_share": 0.1, "crowd.quiz_share": 0.1, "crowd.random_share": 0.1, "crowd.order": "doubt", "crowd.examples": 2, "crowd.questions": 10, "crowd.pass_mark": 0.7, "crowd.attempts": 3, "crowd.check_share": 0.05, "crowd.votes": 5, "crowd.stop_early": true, "crowd.threshold": 0.7, "cluster.ray": false, "cluster.address": null, "cluster.gpu": null, "cluster.workers": null, "cluster.actors": null, "tracking.experiment": "ray-relex"}}, "turn": 0, "owner": "link-owner"}');
CREATE TABLE items (
	id INTEGER NOT NULL, 
	record JSON NOT NULL, 
	role VARCHAR NOT NULL, 
	rank FLOAT NOT NULL, 
	answer INTEGER NOT NULL, 
	gold BOOLEAN NOT NULL, 
	withdrawn BOOLEAN NOT NULL, 
	votes INTEGER NOT NULL, 
	lead INTEGER NOT NULL, 
	open BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "items" VALUES(0,'{"id": "a88d14de422fe1c6", "text": "According to the report, Quentin Halbrook was born and raised in Dunhaven.", "head_start": 25, "head_end": 41, "tail_start": 65, "tail_end": 73, "head_type": "a", "tail_type": "b"}','annotation',5.0,4,0,0,0,0,1);
INSERT INTO "items" VALUES(1,'{"id": "90dc23cb70b0aa81", "text": "Amberline Textiles accepted a takeover offer from Driftwell Motors.", "head_start": 50, "head_end": 66, "tail_start": 0, "tail_end": 18, "head_type": "a", "tail_type": "b"}','annotation',8.0,0,0,0,0,0,1);
INSERT INTO "items" VALUES(2,'{"id": "757df2b61e4e408e", "text": "Amberline Media owes its existence to Lars Brennholt, who registered it in 2017.", "head_start": 38, "head_end": 52, "tail_start": 0, "tail_end": 15, "head_type": "a", "tail_type": "b"}','annotation',2.0,1,0,0,1,1,1);
INSERT INTO "items" VALUES(3,'{"id": "05f2f7d8c85c70e4", "text": "Few people know that Carla Norcastle heads the legal department at Oakhollow Labs.", "head_start": 21, "head_end": 36, "tail_start": 67, "tail_end": 81, "head_type": "a", "tail_type": "b"}','quiz',0.0,5,0,0,0,0,0);
INSERT INTO "items" VALUES(4,'{"id": "e44a68986ca21ac8", "text": "As the local paper noted, Pinecrest Bank snapped up Driftwell Energy last winter.", "head_start": 26, "head_end": 40, "tail_start": 52, "tail_end": 68, "head_type": "a", "tail_type": "b"}','annotation',15.0,4,0,0,0,0,1);
INSERT INTO "items" VALUES(5,'{"id": "37ff0c62bf7e709d", "text": "Elena Norcastle criticised Juniperra Foods in a letter to the editor.", "head_start": 0, "head_end": 15, "tail_start": 27, "tail_end": 42, "head_type": "a", "tail_type": "b"}','annotation',12.0,4,0,0,0,0,1);
INSERT INTO "items" VALUES(6,'{"id": "d728608c371a7536", "text": "According to the report, Amberline Labs became a subsidiary of Copperleaf Textiles in 2001.", "head_start": 63, "head_end": 82, "tail_start": 25, "tail_end": 39, "head_type": "a", "tail_type": "b"}','annotation',14.0,4,0,0,0,0,1);
INSERT INTO "items" VALUES(7,'{"id": "16cdc1bd83e39ac6", "text": "According to the report, Amberline Software of Harrowgate Bay won the contract.", "head_start": 25, "head_end": 43, "tail_start": 47, "tail_end": 61, "head_type": "a", "tail_type": "b"}','random',12.0,5,0,0,0,0,1);
INSERT INTO "items" VALUES(8,'{"id": "48281e661efed826", "text": "Oakhollow Motors spokesperson Tara Elstrand confirmed the figures.", "head_start": 30, "head_end": 43, "tail_start": 0, "tail_end": 16, "head_type": "a", "tail_type": "b"}','instruction',-0.629225492477417,5,0,0,0,0,0);
INSERT INTO "items" VALUES(9,'{"id": "7d79ed15145f3503", "text": "Ines Elstrand criticised Highmoor Energy in a letter to the editor.", "head_start": 0, "head_end": 13, "tail_start": 25, "tail_end": 40, "head_type": "a", "tail_type": "b"}','annotation',0.0,5,0,0,2,2,0);
INSERT INTO "items" VALUES(10,'{"id": "5d9d16d5bc22b246", "text": "Records show that Bruno Brennholt hails from Dunhaven.", "head_start": 18, "head_end": 33, "tail_start": 45, "tail_end": 53, "head_type": "a", "tail_type": "b"}','annotation',9.0,4,0,0,0,0,1);
INSERT INTO "items" VALUES(11,'{"id": "a1aedabc1b79f371", "text": "As the local paper noted, Wen Brennholt, a native of Harrowgate Bay, now lives in Glenhollow.", "head_start": 26, "head_end": 39, "tail_start": 53, "tail_end": 67, "head_type": "a", "tail_type": "b"}','random',4.0,4,0,0,0,0,1);
INSERT INTO "items" VALUES(12,'{"id": "b74699a05e2a53a5", "text": "The article says that Jonas Kessling (born 1984 in Dunhaven) is a painter.", "head_start": 22, "head_end": 36, "tail_start": 51, "tail_end": 59, "head_type": "a", "tail_type": "b"}','annotation',10.0,4,0,0,0,0,1);
INSERT INTO "items" VALUES(13,'{"id": "6c6a44245c23d93e", "text": "The article says that Harrowgate Bay-based Highmoor Bank reported a loss.", "head_start": 43, "head_end": 56, "tail_start": 22, "tail_end": 36, "head_type": "a", "tail_type": "b"}','instruction',-6.37547135353088378906e-01,1,0,0,0,0,0);
INSERT INTO "items" VALUES(14,'{"id": "ceb8375c658055d2", "text": "Few people know that Kestrelon Bank accused Copperleaf Foods of copying its design.", "head_start": 21, "head_end": 35, "tail_start": 44, "tail_end": 60, "head_type": "a", "tail_type": "b"}','annotation',4.0,4,0,0,0,0,1);
INSERT INTO "items" VALUES(15,'{"id": "44769c23ae57dcb6", "text": "Yusuf Norcastle came into the world in Lowenburg during a storm.", "head_start": 0, "head_end": 15, "tail_start": 39, "tail_end": 48, "head_type": "a", "tail_type": "b"}','annotation',7.0,4,0,0,0,0,1);
INSERT INTO "items" VALUES(16,'{"id": "19ca003ac3895518", "text": "Few people know that Northwick Systems was sold to Northwick Media after a long auction.", "head_start": 51, "head_end": 66, "tail_start": 21, "tail_end": 38, "head_type": "a", "tail_type": "b"}','annotation',3.0,4,0,0,0,0,1);
INSERT INTO "items" VALUES(17,'{"id": "c24a0c559b8bd12b", "text": "Bluefern Labs rose two percent while Highmoor Systems fell.", "head_start": 0, "head_end": 13, "tail_start": 37, "tail_end": 53, "head_type": "a", "tail_type": "b"}','quiz',1.0,0,0,0,0,0,0);
INSERT INTO "items" VALUES(18,'{"id": "59f73dacf8bea916", "text": "Tara Sandovarn and Vera Sandovarn co-founded Pinecrest Software in 2013.", "head_start": 0, "head_end": 14, "tail_start": 45, "tail_end": 63, "head_type": "a", "tail_type": "b"}','annotation',6.0,1,0,0,0,0,1);
INSERT INTO "items" VALUES(19,'{"id": "8109b671043962fe", "text": "Records show that Mina Dunmarsh criticised Oakhollow Textiles in a letter to the editor.", "head_start": 18, "head_end": 31, "tail_start": 43, "tail_end": 61, "head_type": "a", "tail_type": "b"}','annotation',1.0,4,0,0,2,2,0);
INSERT INTO "items" VALUES(20,'{"id": "a35028201cb318c5", "text": "Rosa Okanga (born 1995 in Caldermouth) is a painter.", "head_start": 0, "head_end": 11, "tail_start": 26, "tail_end": 37, "head_type": "a", "tail_type": "b"}','annotation',13.0,4,0,0,0,0,1);
INSERT INTO "items" VALUES(21,'{"id": "3ab0594b82a857f0", "text": "Amberline Shipping snapped up Juniperra Systems last winter.", "head_start": 0, "head_end": 18, "tail_start": 30, "tail_end": 47, "head_type": "a", "tail_type": "b"}','instruction',-6.30719840526580810546e-01,0,0,0,0,0,0);
INSERT INTO "items" VALUES(22,'{"id": "d8236e279e183eff", "text": "Few people know that Emberfield Labs keeps its main office in Saint Orlen.", "head_start": 21, "head_end": 36, "tail_start": 62, "tail_end": 73, "head_type": "a", "tail_type": "b"}','quiz',2.0,1,0,0,0,0,0);
INSERT INTO "items" VALUES(23,'{"id": "b6ca253667d1d1a2", "text": "Elena Jorvik is employed by Emberfield Software in its Harrowgate Bay office.", "head_start": 0, "head_end": 12, "tail_start": 28, "tail_end": 47, "head_type": "a", "tail_type": "b"}','annotation',11.0,1,0,0,0,0,1);
CREATE TABLE tasks (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	annotator INTEGER NOT NULL, 
	item INTEGER NOT NULL, 
	kind VARCHAR NOT NULL, 
	attempt INTEGER NOT NULL, 
	"key" INTEGER, 
	answer INTEGER, 
	seen BOOLEAN NOT NULL, 
	disputed BOOLEAN NOT NULL, 
	served FLOAT NOT NULL, 
	FOREIGN KEY(annotator) REFERENCES annotators (id), 
	FOREIGN KEY(item) REFERENCES items (id)
);
INSERT INTO "tasks" VALUES(1,1,3,'question',0,5,5,0,0,1.79906381728020143507e+09);
INSERT INTO "tasks" VALUES(2,1,9,'vote',0,NULL,0,0,0,1.79906381728410220141e+09);
INSERT INTO "tasks" VALUES(3,1,19,'vote',0,NULL,0,0,0,1.79906381729156064986e+09);
INSERT INTO "tasks" VALUES(4,1,17,'check',0,0,0,0,0,1.79906381729568028452e+09);
INSERT INTO "tasks" VALUES(5,2,3,'question',0,5,5,0,0,1.79906381731141448016e+09);
INSERT INTO "tasks" VALUES(6,2,9,'vote',0,NULL,0,0,0,1.79906381731543159483e+09);
INSERT INTO "tasks" VALUES(7,2,19,'vote',0,NULL,0,0,0,1.79906381731936383249e+09);
INSERT INTO "tasks" VALUES(8,2,2,'vote',0,NULL,0,0,0,1.79906381732393145555e+09);
CREATE INDEX in_order ON items (role, rank);
CREATE INDEX by_role ON items (role, answer, rank);
CREATE INDEX to_vote_on ON items (open, rank);
CREATE UNIQUE INDEX once ON tasks (item, annotator, attempt);
CREATE INDEX of_annotator ON tasks (annotator, id);
CREATE INDEX of_kind ON tasks (annotator, kind);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('tasks',8);
COMMIT;
PRAGMA user_version = 1;
