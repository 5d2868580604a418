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
INSERT INTO "annotators" VALUES(3,'simulated c','link-c',2);
INSERT INTO "annotators" VALUES(4,'simulated d',NULL,2);
INSERT INTO "annotators" VALUES(5,'elsewhere',NULL,0);
CREATE TABLE campaign (
	facts JSON NOT NULL
);
INSERT INTO "campaign" VALUES('{"labels":{"names":["founded","leads","none"],"no_relation":["none"]},"definitions":["HEAD started TAIL.","HEAD runs TAIL.","HEAD did neither to TAIL."],"settings":{"instruction_share":0.1,"quiz_share":0.1,"random_share":0.1,"order":"doubt","examples":2,"questions":2,"pass_mark":0.5,"attempts":3,"check_share":0.2,"votes":5,"stop_early":true,"threshold":0.7},"seed":1,"trained_with":{},"turn":1,"owner":"owner-link"}');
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
INSERT INTO "items" VALUES(0,'{"id": "r0", "text": "Ada and Acme <b>#0</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',21.0,0,0,0,2,2,0);
INSERT INTO "items" VALUES(1,'{"id": "r1", "text": "Ada and Acme <b>#1</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','random',3.8333333333333335,1,0,0,2,2,0);
INSERT INTO "items" VALUES(2,'{"id": "r2", "text": "Ada and Acme <b>#2</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',22.0,2,0,0,2,2,0);
INSERT INTO "items" VALUES(3,'{"id": "r3", "text": "Ada and Acme <b>#3</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',19.0,0,0,0,2,2,0);
INSERT INTO "items" VALUES(4,'{"id": "r4", "text": "Ada and Acme <b>#4</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',13.0,1,0,0,2,2,0);
INSERT INTO "items" VALUES(5,'{"id": "r5", "text": "Ada and Acme <b>#5</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',20.0,2,0,0,1,1,1);
INSERT INTO "items" VALUES(6,'{"id": "r6", "text": "Ada and Acme <b>#6</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','instruction',-0.73808988764044936,0,0,0,0,0,0);
INSERT INTO "items" VALUES(7,'{"id": "r7", "text": "Ada and Acme <b>#7</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',11.0,1,0,0,2,2,0);
INSERT INTO "items" VALUES(8,'{"id": "r8", "text": "Ada and Acme <b>#8</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',18.0,2,0,0,0,0,1);
INSERT INTO "items" VALUES(9,'{"id": "r9", "text": "Ada and Acme <b>#9</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','quiz',0.0,0,0,0,0,0,0);
INSERT INTO "items" VALUES(10,'{"id": "r10", "text": "Ada and Acme <b>#10</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',9.0,1,0,0,2,1,1);
INSERT INTO "items" VALUES(11,'{"id": "r11", "text": "Ada and Acme <b>#11</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',17.0,2,0,0,0,0,1);
INSERT INTO "items" VALUES(12,'{"id": "r12", "text": "Ada and Acme <b>#12</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',15.0,0,0,0,2,2,0);
INSERT INTO "items" VALUES(13,'{"id": "r13", "text": "Ada and Acme <b>#13</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',7.0,1,0,0,2,2,0);
INSERT INTO "items" VALUES(14,'{"id": "r14", "text": "Ada and Acme <b>#14</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',16.0,2,0,0,0,0,1);
INSERT INTO "items" VALUES(15,'{"id": "r15", "text": "Ada and Acme <b>#15</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',12.0,0,0,0,0,0,1);
INSERT INTO "items" VALUES(16,'{"id": "r16", "text": "Ada and Acme <b>#16</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','instruction',-0.68505617977528088,1,0,0,0,0,0);
INSERT INTO "items" VALUES(17,'{"id": "r17", "text": "Ada and Acme <b>#17</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',14.0,2,0,0,0,0,1);
INSERT INTO "items" VALUES(18,'{"id": "r18", "text": "Ada and Acme <b>#18</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',8.0,0,0,0,0,0,1);
INSERT INTO "items" VALUES(19,'{"id": "r19", "text": "Ada and Acme <b>#19</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','quiz',1.0,1,0,0,0,0,0);
INSERT INTO "items" VALUES(20,'{"id": "r20", "text": "Ada and Acme <b>#20</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',10.0,2,0,0,0,0,1);
INSERT INTO "items" VALUES(21,'{"id": "r21", "text": "Ada and Acme <b>#21</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',4.0,0,0,0,0,0,1);
INSERT INTO "items" VALUES(22,'{"id": "r22", "text": "Ada and Acme <b>#22</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',5.0,1,0,0,0,0,1);
INSERT INTO "items" VALUES(23,'{"id": "r23", "text": "Ada and Acme <b>#23</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',6.0,2,0,0,0,0,1);
INSERT INTO "items" VALUES(24,'{"id": "r24", "text": "Ada and Acme <b>#24</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',2.0,0,0,0,0,0,1);
INSERT INTO "items" VALUES(25,'{"id": "r25", "text": "Ada and Acme <b>#25</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',3.0,1,0,1,1,1,1);
INSERT INTO "items" VALUES(26,'{"id": "r26", "text": "Ada and Acme <b>#26</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','random',11.5,2,0,0,0,0,1);
INSERT INTO "items" VALUES(27,'{"id": "r27", "text": "Ada and Acme <b>#27</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',0.0,0,0,0,0,0,1);
INSERT INTO "items" VALUES(28,'{"id": "r28", "text": "Ada and Acme <b>#28</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','annotation',1.0,1,0,0,0,0,1);
INSERT INTO "items" VALUES(29,'{"id": "r29", "text": "Ada and Acme <b>#29</b>", "head_start": 0, "head_end": 3, "tail_start": 8, "tail_end": 12}','random',19.166666666666668,2,0,0,0,0,1);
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
INSERT INTO "tasks" VALUES(1,1,25,'question',0,1,2,1,1,1799217446.821533);
INSERT INTO "tasks" VALUES(2,2,25,'question',0,1,2,1,1,1799217446.8344338);
INSERT INTO "tasks" VALUES(3,1,24,'question',0,0,0,0,0,1799217446.8518462);
INSERT INTO "tasks" VALUES(4,1,0,'vote',0,NULL,0,0,0,1799217446.8594909);
INSERT INTO "tasks" VALUES(5,1,4,'vote',0,NULL,1,0,0,1799217446.8662996);
INSERT INTO "tasks" VALUES(6,1,2,'vote',0,NULL,2,0,0,1799217446.871661);
INSERT INTO "tasks" VALUES(7,1,7,'vote',0,NULL,1,0,0,1799217446.8752236);
INSERT INTO "tasks" VALUES(8,1,1,'vote',0,NULL,1,0,0,1799217446.8832228);
INSERT INTO "tasks" VALUES(9,1,3,'vote',0,NULL,0,0,0,1799217446.8894584);
INSERT INTO "tasks" VALUES(10,2,24,'question',0,0,0,0,0,1799217446.8969545);
INSERT INTO "tasks" VALUES(11,2,0,'vote',0,NULL,0,0,0,1799217446.9011633);
INSERT INTO "tasks" VALUES(12,2,4,'vote',0,NULL,1,0,0,1799217446.9076369);
INSERT INTO "tasks" VALUES(13,2,2,'vote',0,NULL,2,0,0,1799217446.915669);
INSERT INTO "tasks" VALUES(14,2,7,'vote',0,NULL,1,0,0,1799217446.9203007);
INSERT INTO "tasks" VALUES(15,2,1,'vote',0,NULL,1,0,0,1799217446.924293);
INSERT INTO "tasks" VALUES(16,2,3,'vote',0,NULL,0,0,0,1799217446.934499);
INSERT INTO "tasks" VALUES(17,1,10,'vote',0,NULL,-1,0,0,1799217446.9446378);
INSERT INTO "tasks" VALUES(18,3,24,'question',0,0,NULL,0,0,1799217446.967814);
INSERT INTO "tasks" VALUES(19,4,24,'question',0,0,0,0,0,1799217446.9794104);
INSERT INTO "tasks" VALUES(20,4,25,'vote',0,NULL,1,0,0,1799217446.9849904);
INSERT INTO "tasks" VALUES(21,4,10,'vote',0,NULL,1,0,0,1799217446.9909351);
INSERT INTO "tasks" VALUES(22,4,5,'vote',0,NULL,2,0,0,1799217446.994946);
INSERT INTO "tasks" VALUES(23,3,12,'vote',0,NULL,0,0,0,1799217447.0080423);
INSERT INTO "tasks" VALUES(24,5,12,'vote',0,NULL,0,0,0,1799217447.0080423);
INSERT INTO "tasks" VALUES(25,3,13,'vote',0,NULL,1,0,0,1799217447.0080423);
INSERT INTO "tasks" VALUES(26,5,13,'vote',0,NULL,1,0,0,1799217447.0080423);
CREATE INDEX by_role ON items (role, answer, rank);
CREATE INDEX in_order ON items (role, rank);
CREATE INDEX to_vote_on ON items (open, rank);
CREATE UNIQUE INDEX once ON tasks (item, annotator, attempt);
CREATE INDEX of_annotator ON tasks (annotator, id);
CREATE INDEX of_kind ON tasks (annotator, kind);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('tasks',26);
COMMIT;
PRAGMA user_version = 1;
