BEGIN TRANSACTION;
CREATE TABLE moorage_jobs (
	id TEXT NOT NULL,
	"key" TEXT,
	name TEXT NOT NULL,
	namespace TEXT NOT NULL,
	application TEXT NOT NULL,
	queue TEXT NOT NULL,
	user_name TEXT NOT NULL,
	user_groups TEXT NOT NULL,
	is_gang BOOLEAN NOT NULL,
	state TEXT NOT NULL,
	submitted_s BIGINT NOT NULL,
	started_s BIGINT,
	ended_s BIGINT,
	estimate_s BIGINT,
	limit_s BIGINT,
	shapes TEXT NOT NULL,
	resource_seconds TEXT NOT NULL,
	preempted_pods BIGINT NOT NULL,
	preemptions TEXT NOT NULL,
	progress TEXT NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "moorage_jobs" VALUES('uid-2','84b7ad696ba23d2d2dd0dc7b910d1f85','sweep','default','sweep','root.b','nobody','["nobody"]',0,'Preempted',1800000000,1800000000,1800000101,NULL,NULL,'[{"request":{"cpu":8000,"memory":134217728,"pods":1},"submitted_s":1800000000,"pods":1,"existing_max":1,"started":1,"running_max":1,"pod_seconds":101,"preempted":1,"preempted_pod_seconds":101}]','{"cpu":808000,"memory":13555990528,"pods":101}',1,'[{"at_s":1800000101,"pod":"sweep","why":"Preempted for a pod of another namespace in queue root.a, because queue root.a is below its guarantee.","why_in_full":"Preempted for pod ml/urgent of application urgent in queue root.a, because queue root.a is below its guarantee.","by":{"namespace":"ml","pod":"urgent","application":"urgent","queue":"root.a","user":"nobody"}}]','{"counted_s":1800000101,"outcome":"Preempted","outcome_s":1800000101,"last_end_s":1800000101}');
INSERT INTO "moorage_jobs" VALUES('uid-4','3f9cfa882c15ec3a32b421a1f34367bb','urgent','ml','urgent','root.a','nobody','["nobody"]',0,'Succeeded',1800000100,1800000101,1800000200,NULL,600,'[{"request":{"cpu":4000,"memory":134217728,"pods":1},"submitted_s":1800000100,"pods":1,"existing_max":1,"started":1,"running_max":1,"pod_seconds":99}]','{"cpu":396000,"memory":13287555072,"pods":99}',0,'[]','{"counted_s":1800000200,"outcome":"Succeeded","outcome_s":1800000200,"last_end_s":1800000200}');
INSERT INTO "moorage_jobs" VALUES('uid-12','79e0a356bbefc471f338793ddf16f159','train','default','train','root.b','nobody','["nobody"]',1,'Running',1800000200,1800000200,NULL,NULL,NULL,'[{"request":{"cpu":1000,"memory":134217728,"pods":1},"submitted_s":1800000200,"spec":{"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"kubernetes.io/hostname","operator":"In","values":["n"]}],"matchFields":[]}]}}}},"pods":2,"existing":2,"existing_max":2,"started":2,"running":2,"running_max":2}]','{}',0,'[]','{"counted_s":1800000200,"pods":2,"holding":{"cpu":2000,"memory":268435456,"pods":2}}');
CREATE TABLE moorage_nodes (
	uid TEXT NOT NULL,
	manifest TEXT NOT NULL,
	added_s BIGINT NOT NULL,
	removed_s BIGINT,
	PRIMARY KEY (uid)
);
INSERT INTO "moorage_nodes" VALUES('uid-0','{"kind":"Node","metadata":{"name":"n","labels":{"kubernetes.io/hostname":"n"}},"spec":{"taints":[]},"status":{"allocatable":{"cpu":"8","memory":"64Gi","pods":"110"}}}',1800000000,NULL);
CREATE TABLE moorage_pods (
	uid TEXT NOT NULL,
	namespace TEXT NOT NULL,
	name TEXT NOT NULL,
	job_id TEXT NOT NULL,
	shape INTEGER,
	holding TEXT NOT NULL,
	bound_s BIGINT,
	is_preempted BOOLEAN NOT NULL,
	vanished_s BIGINT,
	PRIMARY KEY (uid)
);
INSERT INTO "moorage_pods" VALUES('uid-12','default','train-0','uid-12',0,'{"cpu":1000,"memory":134217728,"pods":1}',1800000200,0,NULL);
INSERT INTO "moorage_pods" VALUES('uid-13','default','train-1','uid-12',0,'{"cpu":1000,"memory":134217728,"pods":1}',1800000200,0,NULL);
CREATE TABLE moorage_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT moorage_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "moorage_version" VALUES('1');
CREATE TABLE moorage_writer (
	token TEXT NOT NULL,
	batch BIGINT NOT NULL,
	seen_s BIGINT NOT NULL,
	queues TEXT
);
INSERT INTO "moorage_writer" VALUES('4dc139ddd44b4102bef438288d40568e',3,1800000500,'{"partitions":[{"Name":"default","Queues":[{"Name":"root","Parent":true,"Resources":{},"Properties":{"preemption.delay":"1s"},"SubmitACL":"*","ChildTemplate":{"Resources":{}},"Queues":[{"Name":"a","Resources":{"Guaranteed":{"vcore":"4"}},"ChildTemplate":{"Resources":{}}},{"Name":"b","Resources":{},"ChildTemplate":{"Resources":{}}}]}],"PlacementRules":[{"Name":"provided","Filter":{"Type":""}}],"Preemption":{},"NodeSortPolicy":{"Type":""},"UserGroupResolver":{}}]}');
CREATE INDEX moorage_jobs_by_end ON moorage_jobs (ended_s);
CREATE INDEX moorage_jobs_by_key ON moorage_jobs ("key");
CREATE INDEX moorage_jobs_by_submission ON moorage_jobs (submitted_s, id, ended_s, namespace, user_name, queue);
COMMIT;
