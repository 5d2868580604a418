BEGIN TRANSACTION;
CREATE TABLE annotators (
	id INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	token VARCHAR, 
	taught INTEGER NOT NULL, 
	passed BOOLEAN NOT NULL, 
	excluded BOOLEAN NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (name), 
	UNIQUE (token)
);
INSERT INTO "annotators" VALUES(1,'simulated a','link-a',2,1,0);
INSERT INTO "annotators" VALUES(2,'simulated b','link-b',2,1,1);
INSERT INTO "annotators" VALUES(3,'simulated c',NULL,2,1,0);
INSERT INTO "annotators" VALUES(4,'simulated x',NULL,0,0,0);
INSERT INTO "annotators" VALUES(5,'simulated y',NULL,0,0,0);
CREATE TABLE campaign (
	facts JSON NOT NULL
);
INSERT INTO "campaign" VALUES('{"labels":{"names":["founded","leads","none"],"no_relation":["none"]},"definitions":["HEAD started TAIL.","HEAD runs TAIL.","HEAD did neither to TAIL."],"settings":{"instruction_share":0.1,"quiz_share":0.1,"random_share":0.1,"order":"doubt","examples":2,"questions":2,"pass_mark":0.7,"attempts":3,"check_share":0.2,"votes":5,"stop_early":true,"threshold":0.7},"seed":1,"trained_with":{},"turn":1,"owner":"owner-link","url":"http://127.0.0.1:8765","comparisons":[{"turn":1,"rows":1,"earlier_f1":1.0,"new_f1":1.0,"adopted":true}]}');
CREATE TABLE ended_links (
	token VARCHAR NOT NULL, 
	annotator INTEGER NOT NULL, 
	PRIMARY KEY (token), 
	FOREIGN KEY(annotator) REFERENCES annotators (id)
);
INSERT INTO "ended_links" VALUES('ended-link',3);
CREATE TABLE imports (
	id INTEGER NOT NULL, 
	name VARCHAR NOT NULL, 
	votes JSON NOT NULL, 
	undone BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "imports" VALUES(1,'votes.csv','[[9, 4, 0], [10, 4, 1]]',0);
INSERT INTO "imports" VALUES(2,'votes.csv','[[9, 5, 0], [10, 5, 1], [11, 5, 2]]',1);
CREATE TABLE items (
	id INTEGER NOT NULL, 
	record JSON NOT NULL, 
	role VARCHAR NOT NULL, 
	rank FLOAT NOT NULL, 
	answer INTEGER NOT NULL, 
	opinion INTEGER, 
	gold BOOLEAN NOT NULL, 
	withdrawn BOOLEAN NOT NULL, 
	votes INTEGER NOT NULL, 
	lead INTEGER NOT NULL, 
	open BOOLEAN NOT NULL, 
	teaches BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "items" VALUES(0,'{"id": "r0", "text": "Ada and Acme <b>#0</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',0.0,0,0,0,0,1,1,1,0);
INSERT INTO "items" VALUES(1,'{"id": "r1", "text": "Ada and Acme <b>#1</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',1.0,1,1,0,0,1,1,1,0);
INSERT INTO "items" VALUES(2,'{"id": "r2", "text": "Ada and Acme <b>#2</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',2.0,2,2,0,0,1,1,1,0);
INSERT INTO "items" VALUES(3,'{"id": "r3", "text": "Ada and Acme <b>#3</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',4.0,0,0,0,0,1,1,1,0);
INSERT INTO "items" VALUES(4,'{"id": "r4", "text": "Ada and Acme <b>#4</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',3.0,1,1,0,0,1,1,1,0);
INSERT INTO "items" VALUES(5,'{"id": "r5", "text": "Ada and Acme <b>#5</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',6.0,2,2,0,0,0,0,1,0);
INSERT INTO "items" VALUES(6,'{"id": "r6", "text": "Ada and Acme <b>#6</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',8.0,0,0,0,0,0,0,1,0);
INSERT INTO "items" VALUES(7,'{"id": "r7", "text": "Ada and Acme <b>#7</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',5.0,1,1,0,0,1,1,1,0);
INSERT INTO "items" VALUES(8,'{"id": "r8", "text": "Ada and Acme <b>#8</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',10.0,2,2,0,0,0,0,1,0);
INSERT INTO "items" VALUES(9,'{"id": "r9", "text": "Ada and Acme <b>#9</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','random',3.0,0,NULL,0,0,2,2,0,0);
INSERT INTO "items" VALUES(10,'{"id": "r10", "text": "Ada and Acme <b>#10</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',7.0,1,1,0,0,1,1,1,0);
INSERT INTO "items" VALUES(11,'{"id": "r11", "text": "Ada and Acme <b>#11</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',11.0,2,2,0,0,0,0,1,0);
INSERT INTO "items" VALUES(12,'{"id": "r12", "text": "Ada and Acme <b>#12</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','random',9.0,0,NULL,0,0,0,0,1,0);
INSERT INTO "items" VALUES(13,'{"id": "r13", "text": "Ada and Acme <b>#13</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',9.0,1,1,0,0,0,0,1,0);
INSERT INTO "items" VALUES(14,'{"id": "r14", "text": "Ada and Acme <b>#14</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','quiz',0.0,2,2,0,0,0,0,0,1);
INSERT INTO "items" VALUES(15,'{"id": "r15", "text": "Ada and Acme <b>#15</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','quiz',2.0,0,0,0,0,0,0,0,1);
INSERT INTO "items" VALUES(16,'{"id": "r16", "text": "Ada and Acme <b>#16</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','quiz',1.0,1,1,0,0,0,0,0,1);
INSERT INTO "items" VALUES(17,'{"id": "r17", "text": "Ada and Acme <b>#17</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','instruction',-0.92789473684210522,2,2,0,0,0,0,0,1);
INSERT INTO "items" VALUES(18,'{"id": "r18", "text": "Ada and Acme <b>#18</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','instruction',-0.95894736842105266,0,0,0,0,0,0,0,1);
INSERT INTO "items" VALUES(19,'{"id": "r19", "text": "Ada and Acme <b>#19</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','instruction',-0.99,1,1,0,0,0,0,0,1);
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
	imported INTEGER, 
	FOREIGN KEY(annotator) REFERENCES annotators (id), 
	FOREIGN KEY(item) REFERENCES items (id), 
	FOREIGN KEY(imported) REFERENCES imports (id)
);
INSERT INTO "tasks" VALUES(1,1,14,'question',0,2,2,0,0,1799217297.3216615,NULL);
INSERT INTO "tasks" VALUES(2,1,16,'question',0,1,1,0,0,1799217297.3363271,NULL);
INSERT INTO "tasks" VALUES(3,2,14,'question',0,2,2,0,0,1799217297.3443632,NULL);
INSERT INTO "tasks" VALUES(4,2,16,'question',0,1,1,0,0,1799217297.3521657,NULL);
INSERT INTO "tasks" VALUES(5,3,14,'question',0,2,2,0,0,1799217297.3642707,NULL);
INSERT INTO "tasks" VALUES(6,3,16,'question',0,1,1,0,0,1799217297.3681707,NULL);
INSERT INTO "tasks" VALUES(7,1,0,'vote',0,NULL,0,0,0,1799217297.3813818,NULL);
INSERT INTO "tasks" VALUES(8,1,1,'vote',0,NULL,1,0,0,1799217297.3866754,NULL);
INSERT INTO "tasks" VALUES(9,1,2,'vote',0,NULL,2,0,0,1799217297.3937938,NULL);
INSERT INTO "tasks" VALUES(10,1,4,'vote',0,NULL,1,0,0,1799217297.3958104,NULL);
INSERT INTO "tasks" VALUES(11,2,0,'vote',0,NULL,0,0,0,1799217297.3986068,NULL);
INSERT INTO "tasks" VALUES(12,2,1,'vote',0,NULL,1,0,0,1799217297.4003105,NULL);
INSERT INTO "tasks" VALUES(13,2,2,'vote',0,NULL,2,0,0,1799217297.4020152,NULL);
INSERT INTO "tasks" VALUES(14,2,4,'vote',0,NULL,1,0,0,1799217297.4036593,NULL);
INSERT INTO "tasks" VALUES(15,3,9,'vote',0,NULL,0,0,0,1799217297.4059331,NULL);
INSERT INTO "tasks" VALUES(16,3,3,'vote',0,NULL,0,0,0,1799217297.4076676,NULL);
INSERT INTO "tasks" VALUES(17,3,7,'vote',0,NULL,1,0,0,1799217297.4092631,NULL);
INSERT INTO "tasks" VALUES(18,3,15,'check',0,0,0,0,0,1799217297.4113805,NULL);
INSERT INTO "tasks" VALUES(19,4,9,'vote',0,NULL,0,0,0,1799217297.4224939,1);
INSERT INTO "tasks" VALUES(20,4,10,'vote',0,NULL,1,0,0,1799217297.4224939,1);
CREATE INDEX in_order ON items (role, rank);
CREATE INDEX to_vote_on ON items (open, rank);
CREATE INDEX by_role ON items (role, answer, rank);
CREATE INDEX of_annotator ON tasks (annotator, id);
CREATE INDEX of_item ON tasks (item, annotator);
CREATE INDEX of_kind ON tasks (annotator, kind);
CREATE UNIQUE INDEX one_vote ON tasks (item, annotator) WHERE kind = 'vote';
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('tasks',23);
COMMIT;
PRAGMA user_version = 2;
