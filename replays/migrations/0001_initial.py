import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import simple_history.models
from decimal import Decimal
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('evaluations', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Campaign',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('kind', models.CharField(choices=[('preview', 'Preview of a panel'), ('adoption', 'New panel'), ('integrity', 'Integrity correction'), ('refresh', 'Periodic refresh')], max_length=10)),
                ('suite', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='campaigns', to='evaluations.suite')),
                ('panel', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.panel')),
                ('note', models.TextField(blank=True, help_text='Public, and on each replay.')),
                ('state', models.CharField(choices=[('sampling', 'Sampling'), ('deferred', 'Deferred'), ('running', 'Running'), ('finished', 'Finished'), ('superseded', 'Superseded')], db_index=True, max_length=10)),
                ('paused_because', models.TextField(blank=True)),
                ('budget', models.DecimalField(decimal_places=2, help_text='US dollars. Raise it, then resume.', max_digits=10, validators=[django.core.validators.MinValueValidator(0)])),
                ('token_cap', models.PositiveBigIntegerField(help_text='For judges with no known price.')),
                ('estimated_cost', models.DecimalField(decimal_places=10, max_digits=18)),
                ('estimated_unpriced_tokens', models.PositiveBigIntegerField()),
                ('started_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('started_at', models.DateTimeField()),
                ('ended_at', models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Canary',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('panel', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.panel')),
                ('baseline', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.event')),
                ('cases', models.JSONField()),
            ],
            options={
                'verbose_name_plural': 'canaries',
            },
        ),
        migrations.CreateModel(
            name='CanaryRound',
            fields=[
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, related_name='+', serialize=False, to='evaluations.run')),
                ('canary', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='rounds', to='replays.canary')),
                ('started_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('alarms', models.JSONField(help_text='Empty until the run has ended.', null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Cluster',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('agent', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='clusters', to='evaluations.agent')),
                ('key', models.CharField(help_text='A digest of its signature.', max_length=16)),
                ('layer', models.CharField(max_length=20)),
                ('code', models.CharField(max_length=100)),
                ('tool', models.CharField(blank=True, max_length=200)),
                ('field', models.CharField(blank=True, max_length=200)),
                ('error', models.CharField(blank=True, help_text='With its values left out.', max_length=200)),
                ('first_seen', models.DateTimeField()),
                ('first_release', models.CharField(blank=True, max_length=100)),
                ('last_seen', models.DateTimeField()),
                ('representative', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='evaluations.trace')),
                ('case', models.CharField(blank=True, help_text='Its case in the dataset.', max_length=32)),
                ('state', models.CharField(choices=[('open', 'Open'), ('resolved', 'Resolved'), ('recurred', 'Recurred')], default='open', max_length=10)),
                ('resolved_at', models.DateTimeField(null=True)),
                ('resolved_by', models.CharField(blank=True, help_text='Empty for the gate.', max_length=254)),
                ('fixed_in', models.CharField(blank=True, help_text='The release with the fix.', max_length=100)),
                ('older_releases', models.JSONField(default=list)),
                ('recurred_at', models.DateTimeField(null=True)),
                ('recurred_in', models.CharField(blank=True, max_length=100)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('agent', 'key'), name='clusters_differ')],
            },
        ),
        migrations.CreateModel(
            name='Comparison',
            fields=[
                ('event', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, related_name='+', serialize=False, to='evaluations.event')),
                ('before', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.event')),
                ('control', models.ForeignKey(help_text="The old evidence under the new evidence's panel.", null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.event')),
                ('case_margin', models.FloatField(help_text='Half the 95% interval of the change, case by case.')),
            ],
        ),
        migrations.CreateModel(
            name='Dataset',
            fields=[
                ('agent', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='dataset', serialize=False, to='evaluations.agent')),
                ('is_scheduled', models.BooleanField(default=True, verbose_name='Promote failing traces and frequent conversations on a schedule')),
                ('pins_scheduled', models.BooleanField(default=False, help_text='A pinned failure blocks every release until it is fixed. With this off, a case is pinned once a release passes both it and the gate.', verbose_name='Pin the cases that the schedule adds at once')),
                ('scheduled_limit', models.PositiveSmallIntegerField(default=500, help_text='The gate plays every case, so each one costs time and tokens in CI.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(5000)], verbose_name='Stop the schedule at this many cases')),
                ('swept_until', models.DateTimeField(editable=False, null=True)),
            ],
        ),
        migrations.CreateModel(
            name='DatasetVersion',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('agent', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='dataset_versions', to='evaluations.agent')),
                ('number', models.PositiveIntegerField()),
                ('change', models.CharField(max_length=200)),
                ('case_count', models.PositiveIntegerField()),
                ('author', models.CharField(blank=True, help_text='Empty for the schedule.', max_length=254)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('agent', 'number'), name='datasets_are_numbered')],
            },
        ),
        migrations.CreateModel(
            name='Drift',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('suite_version', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.suiteversion')),
                ('from_hash', models.CharField(max_length=64)),
                ('to_hash', models.CharField(max_length=64)),
                ('sums', models.JSONField(help_text='Over its pairs. They are all that a prediction needs.')),
            ],
            options={
                'verbose_name_plural': 'drift',
                'constraints': [models.UniqueConstraint(fields=('suite_version', 'from_hash', 'to_hash'), name='one_drift_a_pair_of_panels')],
            },
        ),
        migrations.CreateModel(
            name='DriftSettings',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('threshold', models.FloatField(default=2, help_text='Points. Drift that is confidently smaller, either way, needs no campaign.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(100)])),
                ('sample_size', models.PositiveSmallIntegerField(default=12, help_text='Agents replayed to preview a panel, or to measure one that is adopted.', validators=[django.core.validators.MinValueValidator(5)])),
                ('campaign_budget', models.DecimalField(decimal_places=2, default=Decimal('100'), help_text='US dollars for each new campaign.', max_digits=10, validators=[django.core.validators.MinValueValidator(0)])),
                ('campaign_token_cap', models.PositiveBigIntegerField(default=200000000, help_text="For each new campaign's judges with no known price.")),
                ('replays_at_once', models.PositiveSmallIntegerField(default=4, help_text='For each campaign.', validators=[django.core.validators.MinValueValidator(1)])),
                ('refresh_months', models.PositiveSmallIntegerField(default=12, help_text='Current scores older than this are judged again. 0 turns it off.', validators=[django.core.validators.MaxValueValidator(1200)])),
                ('retirement_warning_days', models.PositiveSmallIntegerField(default=60)),
                ('canary_days', models.PositiveSmallIntegerField(default=7, help_text='Days between two rounds of a canary. 0 turns them off.')),
            ],
            options={
                'verbose_name': 'drift settings',
                'verbose_name_plural': 'drift settings',
                'constraints': [models.CheckConstraint(condition=models.Q(('id', 1)), name='one_drift_settings')],
            },
        ),
        migrations.CreateModel(
            name='Failure',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('cluster', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='failures', to='replays.cluster')),
                ('trace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='failures', to='evaluations.trace')),
                ('day', models.DateField()),
                ('release', models.CharField(blank=True, max_length=100)),
                ('is_alone', models.BooleanField(help_text='Whether the trace has no other fault.')),
                ('step', models.PositiveIntegerField(null=True)),
                ('tool', models.CharField(blank=True, max_length=200)),
                ('message', models.CharField(max_length=500)),
            ],
            options={
                'indexes': [models.Index(fields=['cluster', 'day', 'release'], name='failures_by_day')],
            },
        ),
        migrations.CreateModel(
            name='Feed',
            fields=[
                ('agent', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='feed', serialize=False, to='evaluations.agent')),
                ('mark', models.CharField(blank=True, max_length=200)),
            ],
        ),
        migrations.CreateModel(
            name='Finding',
            fields=[
                ('campaign', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, serialize=False, to='replays.campaign')),
                ('measured', models.JSONField()),
                ('objections', models.JSONField(help_text='With none, the other replays were deferred.')),
                ('found_at', models.DateTimeField()),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='GateResult',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('agent', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='gate_results', to='evaluations.agent')),
                ('release', models.CharField(max_length=100)),
                ('version', models.ForeignKey(help_text='Empty where its cases came from files.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='gate_results', to='replays.datasetversion')),
                ('rubric', models.CharField(max_length=64)),
                ('verdict', models.CharField(choices=[('pass', 'Passed'), ('regression', 'Blocked'), ('inconclusive', 'Inconclusive')], max_length=12)),
                ('decision', models.JSONField(help_text='As `rejudge gate --json` prints it.')),
                ('author', models.CharField(blank=True, max_length=254)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name='GateCase',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('result', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='cases', to='replays.gateresult')),
                ('case', models.TextField()),
                ('passed', models.BooleanField(help_text='Whether every trial met its terms. Empty if that is not known.', null=True)),
                ('runs', models.BinaryField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='HistoricalDriftSettings',
            fields=[
                ('id', models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name='ID')),
                ('threshold', models.FloatField(default=2, help_text='Points. Drift that is confidently smaller, either way, needs no campaign.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(100)])),
                ('sample_size', models.PositiveSmallIntegerField(default=12, help_text='Agents replayed to preview a panel, or to measure one that is adopted.', validators=[django.core.validators.MinValueValidator(5)])),
                ('campaign_budget', models.DecimalField(decimal_places=2, default=Decimal('100'), help_text='US dollars for each new campaign.', max_digits=10, validators=[django.core.validators.MinValueValidator(0)])),
                ('campaign_token_cap', models.PositiveBigIntegerField(default=200000000, help_text="For each new campaign's judges with no known price.")),
                ('replays_at_once', models.PositiveSmallIntegerField(default=4, help_text='For each campaign.', validators=[django.core.validators.MinValueValidator(1)])),
                ('refresh_months', models.PositiveSmallIntegerField(default=12, help_text='Current scores older than this are judged again. 0 turns it off.', validators=[django.core.validators.MaxValueValidator(1200)])),
                ('retirement_warning_days', models.PositiveSmallIntegerField(default=60)),
                ('canary_days', models.PositiveSmallIntegerField(default=7, help_text='Days between two rounds of a canary. 0 turns them off.')),
                ('history_id', models.AutoField(primary_key=True, serialize=False)),
                ('history_date', models.DateTimeField(db_index=True)),
                ('history_change_reason', models.CharField(max_length=100, null=True)),
                ('history_type', models.CharField(choices=[('+', 'Created'), ('~', 'Changed'), ('-', 'Deleted')], max_length=1)),
                ('history_user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'verbose_name': 'historical drift settings',
                'verbose_name_plural': 'historical drift settings',
                'ordering': ('-history_date', '-history_id'),
                'get_latest_by': ('history_date', 'history_id'),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name='Import',
            fields=[
                ('event', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, primary_key=True, related_name='imported', serialize=False, to='evaluations.event')),
                ('judged_at', models.DateTimeField(null=True, verbose_name='claimed date')),
                ('answers', models.JSONField(help_text='By case: the digest of what was judged, if given.')),
                ('fingerprint', models.CharField(help_text='The same scores are imported once.', max_length=64, unique=True)),
            ],
            options={
                'verbose_name': 'imported score',
            },
        ),
        migrations.CreateModel(
            name='Inquest',
            fields=[
                ('job', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='inquest', serialize=False, to='evaluations.job')),
                ('trace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='inquests', to='evaluations.trace')),
                ('revision', models.PositiveIntegerField()),
                ('judge', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.judge')),
                ('result', models.BinaryField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name='Item',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('campaign', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='items', to='replays.campaign')),
                ('event', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='campaign_items', to='evaluations.event')),
                ('in_sample', models.BooleanField(default=False)),
                ('urgency', models.FloatField(default=0, help_text='The chance that its tier changes.')),
                ('run', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='campaign_items', to='evaluations.run')),
                ('is_own_run', models.BooleanField(default=False, help_text='Nobody else had asked for it.')),
                ('most_cost', models.DecimalField(decimal_places=10, default=0, max_digits=18)),
                ('most_unpriced_tokens', models.PositiveBigIntegerField(default=0)),
                ('skipped_because', models.TextField(blank=True)),
            ],
            options={
                'verbose_name': 'campaign replay',
                'constraints': [models.UniqueConstraint(fields=('campaign', 'event'), name='a_campaign_replays_once')],
            },
        ),
        migrations.CreateModel(
            name='Pair',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('drift', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='pairs', to='replays.drift')),
                ('agent', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.agent')),
                ('before_event', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.event')),
                ('after_event', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.event')),
                ('before', models.FloatField()),
                ('after', models.FloatField()),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('drift', 'agent'), name='one_pair_an_agent')],
            },
        ),
        migrations.CreateModel(
            name='ReleaseRecord',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('agent', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='release_records', to='evaluations.agent')),
                ('result', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='record', to='replays.gateresult')),
                ('blocked', models.ForeignKey(help_text='The result before it, where that one failed.', null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='replays.gateresult')),
                ('has_fix', models.BooleanField()),
                ('layers', models.JSONField(help_text='Those that were failing, the worst first.')),
                ('changes', models.JSONField(help_text='What differs in the harness, as far as was recorded.')),
                ('clusters', models.JSONField(help_text='Each with its key, title and cases.')),
                ('validation', models.JSONField()),
                ('note', models.TextField(blank=True, help_text="The change, in the operator's words.")),
                ('noted_by', models.CharField(blank=True, max_length=254)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name='ShadowRun',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('agent', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='shadow_runs', to='evaluations.agent')),
                ('release', models.CharField(help_text="The candidate's.", max_length=100)),
                ('trace', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='shadow_runs', to='evaluations.trace')),
                ('rubric', models.CharField(max_length=64)),
                ('worse', models.JSONField()),
                ('better', models.JSONField()),
                ('diverged', models.BooleanField(help_text="Whether its calls differ from the live run's.")),
                ('is_playable', models.BooleanField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('scores', models.BinaryField()),
                ('runs', models.BinaryField()),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('agent', 'release', 'trace'), name='shadowed_once')],
            },
        ),
        migrations.CreateModel(
            name='Sorting',
            fields=[
                ('trace', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='sorting', serialize=False, to='evaluations.trace')),
                ('version', models.PositiveSmallIntegerField(help_text='Of the code that sorted it.')),
                ('revision', models.PositiveIntegerField()),
                ('rubric', models.CharField(max_length=8)),
                ('judged_under', models.CharField(blank=True, max_length=8)),
                ('outcome', models.FloatField(help_text='-1 if it had none.')),
                ('rating', models.FloatField(help_text='-1 if it had none.')),
                ('overruled', models.PositiveBigIntegerField(help_text="The sum of its overruled findings' ids.")),
            ],
        ),
        migrations.CreateModel(
            name='StaffScore',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('transcript', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='staff_scores', to='evaluations.transcript')),
                ('scored_by', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('scores', models.JSONField()),
                ('scored_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('transcript', 'scored_by'), name='staff_score_once')],
            },
        ),
        migrations.CreateModel(
            name='Tally',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('event', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='tallies', to='evaluations.event')),
                ('judge', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.judge')),
                ('is_public', models.BooleanField()),
                ('asked', models.PositiveIntegerField()),
                ('failed', models.PositiveIntegerField()),
                ('compared', models.PositiveIntegerField()),
                ('agreed', models.PositiveIntegerField()),
                ('above_panel', models.FloatField()),
                ('trimmed', models.FloatField()),
                ('repeated', models.PositiveIntegerField()),
                ('moved', models.FloatField()),
                ('delta_share', models.FloatField(help_text="Points of a replay's delta.", null=True)),
            ],
            options={
                'verbose_name_plural': 'tallies',
                'constraints': [models.UniqueConstraint(fields=('event', 'judge'), name='one_tally_a_judge')],
            },
        ),
        migrations.CreateModel(
            name='Transcript',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('shape', models.CharField(max_length=64)),
                ('words', models.TextField()),
                ('body', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='DatasetCase',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('agent', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='dataset_cases', to='evaluations.agent')),
                ('key', models.CharField(help_text='The id of the trace that it was made from.', max_length=32)),
                ('added_in', models.PositiveIntegerField()),
                ('retired_in', models.PositiveIntegerField(null=True)),
                ('transcript', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='cases', to='replays.transcript')),
                ('opening', models.CharField(blank=True, max_length=200)),
                ('release', models.CharField(blank=True, max_length=100)),
                ('strata', models.JSONField()),
                ('terms', models.BinaryField()),
                ('is_pinned', models.BooleanField()),
                ('awaits_pass', models.BooleanField(default=False, help_text='It is pinned once it has passed.')),
                ('has_terms', models.BooleanField()),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('agent', 'key', 'added_in'), name='cases_are_dated'), models.UniqueConstraint(condition=models.Q(('retired_in', None)), fields=('agent', 'key'), name='current_cases_differ')],
            },
        ),
        migrations.CreateModel(
            name='Withdrawal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('judge', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='withdrawals', to='evaluations.judge')),
                ('cause', models.CharField(choices=[('retired', 'Retired'), ('compromised', 'Compromised')], max_length=12)),
                ('substitute', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.judge')),
                ('reason', models.TextField(help_text='Public.')),
                ('decided_by', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('decided_at', models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                'verbose_name': 'withdrawn judge',
            },
        ),
        migrations.CreateModel(
            name='Flag',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('event', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='flags', to='evaluations.event')),
                ('withdrawal', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='flags', to='replays.withdrawal')),
                ('raised_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('correction', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='evaluations.event')),
            ],
            options={
                'verbose_name': 'integrity flag',
                'constraints': [models.UniqueConstraint(fields=('event', 'withdrawal'), name='a_flag_is_raised_once')],
            },
        ),
    ]
